"""Checks an answer's finished sentences while the rest is still being written.

Only the model's scores are kept, in its cache. Claim Verifier then checks the answer as always, and finds
most of them there, so its verdicts never depend on what was done here.
"""

import asyncio
from dataclasses import replace
from functools import wraps

from citewell.claims.checker import Checker
from citewell.claims.evidence import Evidence
from citewell.claims.split import Statement, split_statements
from citewell.claims.verify import verify_claims
from citewell.events import Event, SourcesFixed, Token
from citewell.records import Run
from citewell.stage import Context, OptionsT, StageFunction

# Each round splits the whole text anew, so a long one gets fewer rounds.
_PAUSE_SECONDS, _PAUSE_SECONDS_A_CHARACTER = 0.05, 1e-5


def checked_early(write: StageFunction[OptionsT]) -> StageFunction[OptionsT]:
    """For a stage that streams an answer. It does nothing unless Claim Verifier follows in the flow."""

    @wraps(write)
    async def write_and_check(run: Run, options: OptionsT, context: Context) -> Run:
        if verify_claims.name not in context.flow or run.request.generation.wants_json:
            return await write(run, options, context)
        tokens: list[str] = []
        tasks: list[asyncio.Task[None]] = []

        def emit(event: Event) -> None:
            context.emit(event)
            if isinstance(event, SourcesFixed) and not tasks:
                tasks.append(asyncio.create_task(_follow(tokens, event.run, context)))
            elif isinstance(event, Token):
                tokens.append(event.text)

        try:
            return await write(run, options, replace(context, emit=emit))
        finally:
            for task in tasks:
                task.cancel()
            # Claim Verifier will meet any failure again, and report it.
            await asyncio.gather(*tasks, return_exceptions=True)

    return write_and_check


async def _follow(tokens: list[str], run: Run, context: Context) -> None:
    checker = Checker(map(Evidence.of_chunk, run.chunks), run.question, context)
    text, done = "", set[int]()
    async with asyncio.TaskGroup() as checks:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS + _PAUSE_SECONDS_A_CHARACTER * len(text))
            if text == (text := "".join(tokens)):
                continue
            statements = await asyncio.to_thread(split_statements, text, checker.evidence)
            for statement in statements[:-1]:
                if statement.start not in done and _has_its_citation(statement, text):
                    done.add(statement.start)
                    checks.create_task(checker.check(statement))


def _has_its_citation(statement: Statement, text: str) -> bool:
    """A sentence without markers takes the next in its paragraph, which may be yet to come."""
    return bool(statement.cited) or "\n" in text[statement.end :]
