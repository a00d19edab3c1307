"""What an operator is told: a line for each run, and the cause of each failure.

No line holds a key, a question, an answer or a document's text. So a run's own warnings are not logged: they
are for its caller, and quote all of these.
"""

import asyncio
import logging
import re
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from citewell.errors import CitewellError
from citewell.records import Run

_log = logging.getLogger("citewell.runs")
# A command shows the same failures as warnings, so Python's fallback must not print them too.
_log.addHandler(logging.NullHandler())


def log_to_stderr() -> None:
    """For a server. LangFlow's own log shows only errors unless it is told otherwise."""
    logger, handler = logging.getLogger("citewell"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def log_run(flow: str, run: Run) -> None:
    """As `flow='basic-sonar' seconds=2.1 results=10 pages=5 unread=timeout:1 tokens=1410 warnings=0`."""
    fields = {
        "flow": repr(flow),
        "seconds": round(sum(run.timings_ms.values()) / 1000, 1),
        "results": len(run.results),
        "pages": sum(page.scrape_successful for page in run.pages),
        "unread": _tally([page.failure_reason for page in run.pages]),
        "claims": _tally([claim.status for claim in run.claims]),
        "tokens": run.usage.total_tokens,
        "warnings": len(run.warnings),
    }
    _log.info(" ".join(f"{name}={value}" for name, value in fields.items() if value != ""))


def log_failure(cause: str) -> None:
    """For a part that failed, whether or not the run goes on. What stands in double quotes is left out."""
    _log.warning(_without_quotations(cause))


@contextmanager
def failures_logged(flow: str, node: str) -> Iterator[None]:
    """Gives a run that ends in this block its line."""
    try:
        yield
    except asyncio.CancelledError:
        _log.info("flow=%r stopped in %s", flow, node)
        raise
    except Exception as error:
        _log.error("flow=%r failed in %s: %s", flow, node, _cause(error))
        raise


def _cause(error: Exception) -> str:
    kind = type(error).__name__
    if isinstance(error, CitewellError):
        return kind if error.may_quote_input else f"{kind}: {_without_quotations(str(error))}"
    # A library's own message can quote anything.
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return f"{kind} at " + ", ".join(f"{frame.filename}:{frame.lineno}" for frame in frames)


def _without_quotations(text: str) -> str:
    return re.sub('".*"', '"…"', " ".join(text.split()))


def _tally(values: list[str | None]) -> str:
    return ",".join(f"{value}:{count}" for value, count in Counter(filter(None, values)).items())
