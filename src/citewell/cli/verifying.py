"""`citewell verify`."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from citewell.claims.standalone import AnswerToCheck, ClaimToCheck, check_answer, check_claim, load_verifier
from citewell.cli.terminal import plain, print_json, status
from citewell.evaluation.rows import read_rows
from citewell.runtime import Runtime
from citewell.settings import Settings
from citewell.stage import Context
from citewell.tasks import map_in_order

# Enough to keep every inference thread busy.
_AT_ONCE = 16


def verify(path: Path) -> None:
    """Every row is read before any is checked, so that a bad one costs no time."""
    settings = Settings.load()
    rows = []
    for number, row in enumerate(read_rows(path, ("claim", "answer")), 1):
        kind = AnswerToCheck if "answer" in row.values and "claim" not in row.values else ClaimToCheck
        with row.located_errors():
            rows.append(kind.model_validate({"id": number} | row.values))
    asyncio.run(_check_all(rows, settings))


async def _check_all(rows: Sequence[ClaimToCheck | AnswerToCheck], settings: Settings) -> None:
    told: set[str] = set()
    async with Runtime(settings) as runtime:
        context = Context(runtime)
        await load_verifier(context, show_progress=True)
        async for result in map_in_order(partial(_check, context), rows, _AT_ONCE):
            for warning in result.get("warnings", []):
                if warning not in told:
                    told.add(warning)
                    status.print(plain(warning))
            print_json(result)


async def _check(context: Context, row: ClaimToCheck | AnswerToCheck) -> dict[str, Any]:
    return await (check_claim(row, context) if isinstance(row, ClaimToCheck) else check_answer(row, context))
