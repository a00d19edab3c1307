"""Searches that are made while the model still plans. Later stages find them in their caches."""

import asyncio
from contextlib import suppress
from itertools import pairwise

from citewell.errors import CitewellError
from citewell.records import Plan, Run
from citewell.runtime import Resource, Runtime
from citewell.stage import Context


class EarlySearches(Resource):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._tasks: set[asyncio.Task[None]] = set()

    def search(self, run: Run, query: str, context: Context) -> None:
        self._follow(run, query, "Search Provider", context)

    def read(self, run: Run, query: str, context: Context) -> None:
        """Open the query's pages while the plan's other searches are out."""
        # Some of them may not be chosen in the end, and a hosted reader charges for each.
        if self.settings.reader == "builtin":
            self._follow(run, query, "Webpage Reader", context)

    def _follow(self, run: Run, query: str, last: str, context: Context) -> None:
        names = list(context.flow)
        # Any node in between may be there to change or to stop what is searched for.
        comes_next = ("Search Planner", "Search Provider") in pairwise(names)
        # The model may yet find that the turn is about a file.
        if comes_next and last in names and not run.involves_uploads:
            stages = names[names.index("Search Provider") : names.index(last) + 1]
            self.start(run.replace(plan=Plan(queries=[query])), stages, context)

    def start(self, run: Run, stages: list[str], context: Context) -> None:
        """Run these stages of the flow in the background, with no chat model and no progress shown."""
        task = asyncio.create_task(self._run(run, stages, context))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, run: Run, stages: list[str], context: Context) -> None:
        # The stage meets the same failure in its turn, and reports it.
        with suppress(CitewellError):
            for name in stages:
                run = await context.flow[name](run, Context(context.runtime))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
