"""`citewell verify`."""

import asyncio
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from citewell.claims.standalone import AnswerToCheck, ClaimToCheck, check_answer, check_claim, load_verifier
from citewell.cli.terminal import plain, print_json, status
from citewell.evaluation.rows import read_rows
from citewell.runtime import Runtime
from citewell.settings import Settings
from citewell.stage import Context

# Enough to keep every inference thread busy while the oldest row is awaited.
_AT_ONCE = 16

Row = ClaimToCheck | AnswerToCheck


def verify(path: Path) -> None:
    """Every row is read before any is checked, so that a bad one costs no time."""
    settings = Settings.load()
    rows: list[Row] = []
    for number, row in enumerate(read_rows(path, ("claim", "answer")), 1):
        kind = AnswerToCheck if "answer" in row.values and "claim" not in row.values else ClaimToCheck
        with row.located_errors():
            rows.append(kind.model_validate({"id": number} | row.values))
    asyncio.run(_check_all(rows, settings))


async def _check_all(rows: Sequence[Row], settings: Settings) -> None:
    told: set[str] = set()
    async with Runtime(settings) as runtime:
        context = Context(runtime)
        await load_verifier(context, show_progress=True)
        checks: deque[asyncio.Task[dict[str, Any]]] = deque()
        for place in range(len(rows)):
            for row in rows[place + len(checks) : place + _AT_ONCE]:
                check = (
                    check_claim(row, context) if isinstance(row, ClaimToCheck) else check_answer(row, context)
                )
                checks.append(asyncio.create_task(check))
            result = await checks.popleft()
            for warning in result.get("warnings", []):
                if warning not in told:
                    told.add(warning)
                    status.print(plain(warning), soft_wrap=True)
            print_json(result)
