"""The wait for checks after an answer's last word: python -m benchmarks.streamed_claims DATA_FOLDER

Each answer has 40 real claims, which cite their passages. docs/training.md describes the data.
"""

import argparse
import asyncio
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from citewell.answer.prompt import build_prompt
from citewell.answer.write import write_answer
from citewell.claims.evidence import Evidence, nearest_sentence
from citewell.claims.split import split_statements
from citewell.claims.standalone import load_verifier
from citewell.claims.verify import verify_claims
from citewell.models.chat import ChatModel, Reply
from citewell.runtime import Runtime
from citewell.stage import Context
from tests.runs import run_with_evidence
from training.labelled import part_of, read_answers

CLAIMS, CHARACTERS_A_TOKEN = 40, 4


@dataclass
class ScriptedModel(ChatModel):
    answer: str
    tokens_a_second: float
    name: str = "scripted"
    ended: float = 0

    async def reply(self, messages, generation, *, tools=(), on_text=None):
        started = time.perf_counter()
        for count, start in enumerate(range(0, len(self.answer), CHARACTERS_A_TOKEN)):
            await asyncio.sleep(started + count / self.tokens_a_second - time.perf_counter())
            on_text(self.answer[start : start + CHARACTERS_A_TOKEN])
        self.ended = time.perf_counter()
        return Reply(self.answer)


def long_answers(data):
    """Answers on different questions are joined, each as a paragraph."""
    answers = [one for one in read_answers(data) if one["task"] == "qa" and part_of(one["group"]) == "test"]
    pages, paragraphs = {}, []
    for answer in sorted(answers, key=lambda one: one["model"]):
        source = len(pages) + 1
        pages[f"https://example.com/{source}"] = answer["passages"]
        chunks = [Evidence(text, "", f"{source}.{n}") for n, text in enumerate(answer["passages"], 1)]
        texts = [one.text for one in split_statements(answer["answer"], ()) if "assage" not in one.text]
        paragraphs.append([
            f"{text.rstrip('.')} [{nearest_sentence(text, chunks).evidence.chunk_id}]."
            for text in texts[: CLAIMS - sum(map(len, paragraphs))]
        ])  # fmt: skip
        if sum(map(len, paragraphs)) == CLAIMS:
            run = run_with_evidence(pages, "Answer each question.", return_related_questions=False)
            yield run, "\n\n".join(map(" ".join, paragraphs))
            pages, paragraphs = {}, []


async def waits(answers, tokens_a_second, flow):
    """Each call loads the models anew, so that no score is in their cache."""
    async with Runtime() as runtime:
        await load_verifier(Context(runtime), show_progress=True)
        for run, answer in answers:
            model = ScriptedModel(answer, tokens_a_second)
            context = Context(runtime, chat_model=model, flow=flow)
            await verify_claims(await write_answer(await build_prompt(run, context), context), context)
            yield time.perf_counter() - model.ended


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--answers", type=int, default=5)
    parser.add_argument("--tokens-a-second", type=float, default=100)
    arguments = parser.parse_args()
    answers = list(islice(long_answers(arguments.data), 0, 10 * arguments.answers, 10))
    for title, flow in {"While it streams": {verify_claims.name: verify_claims}, "Afterwards": {}}.items():
        seconds = [wait async for wait in waits(answers, arguments.tokens_a_second, flow)]
        print(f"{title}: median {np.median(seconds):.2f} s, worst {max(seconds):.2f} s", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
