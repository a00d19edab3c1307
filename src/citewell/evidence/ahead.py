"""Ranks the pages that are in while others are out. The model keeps its scores, so little is left to do."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise

from citewell.errors import CitewellError
from citewell.models.local import LocalModels
from citewell.records import Page, Run
from citewell.stage import Context

_STAGES = ("Webpage Reader", "Chunk Builder", "Evidence Ranker")


@contextmanager
def ranking_ahead(run: Run, reads: Collection[asyncio.Task[Page]], context: Context) -> Iterator[None]:
    uses_model = any(result.log_odds is not None for result in run.results)
    pays = uses_model and not run.intent.documents and set(pairwise(_STAGES)) <= set(pairwise(context.flow))
    task = asyncio.create_task(_rank_arrivals(run, reads if pays else (), context))
    try:
        yield
    finally:
        task.cancel()


async def _rank_arrivals(run: Run, reads: Collection[asyncio.Task[Page]], context: Context) -> None:
    models, pending = context.runtime.get(LocalModels), set(reads)
    # The stage meets the same failure in its turn, and reports it.
    with suppress(CitewellError):
        while pending:
            _, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            # Some of this work is in vain, so a busy server does without it.
            if pending and models.are_idle:
                trial = run.replace(pages=[read.result() for read in reads if read not in pending])
                for name in _STAGES[1:]:
                    trial = await context.flow[name](trial, Context(context.runtime, is_trial=True))
