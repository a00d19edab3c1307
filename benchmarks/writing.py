"""How well does the configured model answer from evidence? Run: python -m benchmarks.writing DATA"""

import argparse
import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from benchmarks.corpus import Corpus, Question
from citewell.answer.prompt import build_prompt
from citewell.answer.write import write_answer
from citewell.evidence.chunk import build_chunks
from citewell.evidence.rank import rank_evidence
from citewell.evidence.source_map import map_sources
from citewell.markers import MARKER
from citewell.models.configured import chat_model_from
from citewell.models.local import LocalModels
from citewell.question.intent import understand
from citewell.records import Page, Request, Run
from citewell.runtime import Runtime
from citewell.stage import Context
from citewell.text import sentences

# One question of each in turn, so that one in five has no answer.
SETS = (("news",), ("serp",), ("nq",), ("xquad-en",), ("news-withheld", "serp-withheld"))


@dataclass(frozen=True)
class Outcome:
    question: Question
    run: Run

    @property
    def is_right(self) -> bool:
        return self.question.is_answered_by([self.run.answer]) and not self.run.evidence_gap

    @property
    def cited(self) -> list[bool]:
        """For each sentence of an answer, whether the model cited it. The checker has added nothing."""
        found: list[bool] = []
        for sentence in sentences(self.run.answer):
            # A marker after the full stop is split off with the next sentence.
            if found and MARKER.match(sentence):
                found[-1], sentence = True, MARKER.sub("", sentence, count=1)
            if any(map(str.isalpha, sentence)):
                found.append(bool(MARKER.search(sentence)))
        return found


async def cases(corpus: Corpus, context: Context, tokens: int) -> AsyncIterator[tuple[Question, Run]]:
    """Questions with their evidence. One whose answer the ranker missed would not test the writer."""
    for question in filter(None, chain(*zip_longest(*(corpus.questions_in(*names) for names in SETS)))):
        documents = [corpus.documents[hit.url] for hit in corpus.results_for(question)]
        run = Run(
            request=Request(query=question.question, return_related_questions=False),
            question=question.question,
            today=question.asked_on,
            pages=[
                Page(url=document.url, title=document.title, text=document.body, published_date=document.date)
                for document in documents
                if document.format != "html"
            ],
        )
        run = await rank_evidence(
            await build_chunks(understand(run), context), context, evidence_tokens=tokens
        )
        run = await map_sources(run, context)
        if run.chunks and question.is_answered_by(chunk.text for chunk in run.chunks) == question.answerable:
            yield question, run


def report(outcomes: list[Outcome]) -> str:
    answerable = [outcome for outcome in outcomes if outcome.question.answerable]
    shares = {
        "Right answers": [outcome.is_right for outcome in answerable],
        "Sentences cited": [cited for outcome in answerable for cited in outcome.cited],
        "False refusals": [outcome.run.evidence_gap for outcome in answerable],
        "True refusals": [
            outcome.run.evidence_gap for outcome in outcomes if not outcome.question.answerable
        ],
    }
    return ", ".join(f"{name}: {sum(marks)} of {len(marks)}" for name, marks in shares.items())


async def main(folder: Path, count: int, skip: int, tokens: int) -> None:
    outcomes: list[Outcome] = []
    async with Runtime() as runtime:
        runtime.get(LocalModels).load(True, ("reranker",))
        context = Context(runtime, chat_model=chat_model_from(runtime))
        if context.chat_model is None:
            raise SystemExit("Set CITEWELL_MODEL to the model to measure.")
        async for question, run in cases(Corpus(folder), Context(runtime), tokens):
            if (skip := skip - 1) >= 0:
                continue
            run = await build_prompt(run, context)
            run = await write_answer(run, context, temperature=0, max_tokens=120, stall_seconds=600)
            outcomes.append(Outcome(question, run))
            expected = " or ".join(question.answers) if question.answerable else "no answer"
            print(f"{question.question} ({expected})\n  {run.answer!r}\n  {report(outcomes)}", flush=True)
            if len(outcomes) == count:
                break


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--questions", type=int, default=30)
    parser.add_argument("--skip", type=int, default=42, help="The prompt was tuned on the first 42.")
    parser.add_argument("--evidence-tokens", type=int, default=150)
    given = parser.parse_args()
    asyncio.run(main(given.folder, given.questions, given.skip, given.evidence_tokens))
