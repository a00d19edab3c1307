"""Time to the first token for each kind of question: python -m benchmarks.kinds DATA_FOLDER

Each kind is made from the same news questions, and gets the same pages with the same delays.
"""

import argparse
import asyncio
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.corpus import Corpus, Question
from benchmarks.serving import client_of, served, stream_answer
from benchmarks.simulated_web import PinnedWeb, environment_for, model_calls, pin, simulated_web

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})?")
_REST_OF_A_PLAN = {"recency": "any", "domain_allowlist": []}


class PlanningWeb(PinnedWeb):
    def script(self, prompt: str, question: Question) -> tuple[str, str]:
        if prompt.startswith("You are a search planner"):
            return "plan", json.dumps(self.pinned["plan"] | _REST_OF_A_PLAN)
        return super().script(prompt, question)


def names_in(question: Question) -> list[str]:
    names = _NAME.findall(" ".join(hit.snippet for hit in question.results))
    return sorted(dict.fromkeys(names), key=lambda name: -names.count(name) * len(name))[:2]


def kinds_of(question: Question) -> Iterator[tuple[str, list[str], dict]]:
    """Each kind's name, its messages, and the plan that a capable model would write."""
    asked, (name, other) = question.question.strip(), names_in(question)
    earlier = [asked, f"It concerns {name}."]
    yield "Simple", [asked], {}
    yield "Broad", [f"Explain the background of the news about {name}"], {}
    queries = [f"{name} overview", f"{other} overview", f"{name} {other} differences"]
    yield "Comparison", [f"Compare {name} and {other}"], {"parts": [name, other], "queries": queries}
    for kind, message, standalone in (
        ("Follow-up in the same words", "Why was that?", f"Why: {asked}"),
        ("Follow-up in new words", "How did they react?", f"How did {name} react to the news?"),
    ):
        plan = {"needs": "search", "question": standalone, "parts": [], "queries": [f"{name} reaction"]}
        yield kind, [*earlier, message], plan
    german = f"Was ist zuletzt mit {name} geschehen?"
    yield "In German", [german], {"parts": [], "queries": [f"what happened to {name}", f"{name} Nachrichten"]}


async def main(arguments: argparse.Namespace) -> None:
    news = [each for each in Corpus(arguments.data).questions_in("news") if len(names_in(each)) == 2]
    waits: dict[str, list[float]] = {}
    tokens: dict[str, list[int]] = {}
    with simulated_web(arguments.data, PlanningWeb) as web, served(environment_for(web)) as server:
        async with client_of(server) as client:
            for question in news[arguments.skip :][: arguments.questions + 1]:
                for kind, messages, plan in kinds_of(question):
                    await asyncio.to_thread(pin, web, results_of=question.id, plan=plan)
                    timing = await stream_answer(client, messages[-1], messages[:-1], max_tokens=16)
                    waits.setdefault(kind, []).append(timing.first_token - timing.started)
                    calls = [call for call in model_calls(web) if call["kind"] == "answer"]
                    tokens.setdefault(kind, []).append(calls[-1]["tokens"] if calls else 0)
    print("| Question | p50 s | Times a simple one | Prompt tokens |\n| --- | --: | --: | --: |")
    # The first question only warms the server up.
    for kind, seconds in waits.items():
        median, simple = np.median(seconds[1:]), np.median(waits["Simple"][1:])
        print(f"| {kind} | {median:.2f} | {median / simple:.2f} | {np.mean(tokens[kind][1:]):,.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with pages.jsonl.gz and questions.jsonl.gz")
    parser.add_argument("--questions", type=int, default=12)
    parser.add_argument("--skip", type=int, default=100, help="start at this news question")
    asyncio.run(main(parser.parse_args()))
