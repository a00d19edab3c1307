"""The Perplexity- and OpenAI-compatible routes."""

from typing import Any


def register(app: Any) -> None:
    """LangFlow's plugin entry point."""
    # lfx loads entry points too, where LangFlow may not be installed.
    from citewell.api import stored_routes
    from citewell.api.routes import guarded, public
    from citewell.langflow import documents
    from citewell.log import log_to_stderr

    log_to_stderr()
    app.include_router(public)
    app.include_router(stored_routes.router)
    app.include_router(guarded)
    app.include_router(documents.router)
