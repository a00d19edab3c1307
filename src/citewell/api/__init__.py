"""The Perplexity- and OpenAI-compatible routes."""

from typing import Any


def register(app: Any) -> None:
    """LangFlow's plugin entry point."""
    # lfx loads entry points too, where LangFlow may not be installed.
    from citewell.api import documents, routes, stored_runs
    from citewell.log import log_to_stderr

    log_to_stderr()
    # The last of `guarded` takes every other path under /v1.
    for router in (routes.public, stored_runs.router, routes.guarded, documents.router):
        app.include_router(router)
