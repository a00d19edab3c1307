"""A report's time and evidence, beside GPT Researcher: python -m benchmarks.report DATA_FOLDER BROAD_FILE"""

import argparse
import asyncio
import json
import os
import re
import time
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.cases import Case
from benchmarks.corpus import Question
from benchmarks.simulated_web import PinnedWeb, environment_for, model_calls, pin, simulated_web
from benchmarks.speed import researcher
from citewell import Engine
from citewell.text import sentences

WORDS = 900
ANGLES = ["overview", "history", "details", "results", "latest"]


class ReportWeb(PinnedWeb):
    def script(self, prompt: str, question: Question) -> tuple[str, str]:
        subject = self.pinned["question"]
        queries = [f"{subject} {angle}" for angle in ANGLES]
        if "agent_role_prompt" in prompt:
            return "plan", json.dumps({"server": "Research Agent", "agent_role_prompt": "You research."})
        if prompt.startswith("Outline a research report"):
            sections = [
                {"title": angle, "queries": [query]} for angle, query in zip(ANGLES, queries, strict=True)
            ]
            return "plan", json.dumps({"title": subject, "words": WORDS, "sections": sections})
        if "search queries" in prompt[:1500] and "<sources>" not in prompt:
            return "plan", json.dumps(queries[: 3 if "Write 3" in prompt else 5])
        if prompt.startswith("You take notes"):
            # Two of the five sections have a gap, and search again.
            gap = re.search(r'section "(history|latest)"', prompt) and "Already noted" not in prompt
            return "notes", "\n".join(
                [*[f"MISSING: What else of {subject}?"] * bool(gap), *_claims(prompt, 100)]
            )
        if prompt.startswith("Some sentences of an answer"):
            faults = json.loads(prompt[prompt.index('{"question"') :])["sentences"]
            return "repair", json.dumps(
                {"fixes": [{"number": each["number"], "text": each["text"]} for each in faults]}
            )
        asked = re.search(r"in about (\d+) words", prompt.rpartition("</sources>")[2])
        return "answer", " ".join(
            _claims(prompt, int(asked[1]) if asked and "</sources>" in prompt else WORDS)
        )


def _claims(prompt: str, words: int) -> list[str]:
    """Reworded sentences of the prompt's evidence, each with its chunk's id if it has one."""
    chunks = re.findall(r"Chunk (\[[\d.]+\])\n(.*?)(?=\n\n(?:Chunk|Source) \[|\n</sources>)", prompt, re.S)
    found = [
        (marker, each.split())
        for marker, text in chunks or [("", prompt)]
        for each in sentences(text)
        if 12 <= len(each.split()) <= 30 and "|" not in each
    ]
    claims = []
    for marker, said in cycle(found or [("", ["Nothing", "more", "was", "found"])]):
        if words <= 0:
            break
        claims.append(f"Reportedly, {' '.join(said).rstrip('.')} {marker}.")
        words -= len(said) + 1
    return claims


async def measure(name: str, ask, rows: list[dict], url: str) -> None:
    """The first question only warms the system up."""
    seconds, found, tokens = [], [], []
    for row in rows:
        await asyncio.to_thread(pin, url, **row)
        started = time.time()
        await ask(row["question"])
        seconds.append(time.time() - started)
        calls = model_calls(url)
        case = Case(row["id"], row["kind"], None, [point["any"] for point in row["points"]])
        found.append(np.mean(case.found_in(call["prompt"] for call in calls if call["kind"] == "answer")))
        tokens.append(sum(call["tokens"] for call in calls))
    times = f"{np.median(seconds[1:]):.1f} | {max(seconds[1:]):.1f}"
    print(f"| {name} | {times} | {np.mean(found[1:]):.0%} | {np.mean(tokens[1:]):,.0f} |", flush=True)


async def main(arguments: argparse.Namespace) -> None:
    rows = [row for row in map(json.loads, arguments.broad.read_text().splitlines()) if row["results_of"]]
    rows = rows[: arguments.questions + 1]
    print("| System | Median s | Worst s | Points in the evidence | Prompt tokens |\n| --- |" + " --: |" * 4)
    with simulated_web(arguments.data, ReportWeb) as url:
        os.environ.update(environment_for(url))
        async with Engine() as engine:
            await measure(
                "Citewell, checked", lambda asked: engine.ask(asked, flow="deep-research"), rows, url
            )
        if arguments.researcher:
            async with researcher(arguments.researcher, url) as ask:
                await measure("GPT Researcher", ask, rows, url)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with pages.jsonl.gz and questions.jsonl.gz")
    parser.add_argument("broad", type=Path, help="questions with the points that a good answer makes")
    parser.add_argument("--questions", type=int, default=8)
    parser.add_argument("--researcher", metavar="PYTHON", help="a Python that has gpt-researcher installed")
    asyncio.run(main(parser.parse_args()))
