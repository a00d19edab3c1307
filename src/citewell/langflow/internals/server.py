"""The patches that `citewell serve` makes to LangFlow's server. lfx alone cannot import this."""

import asyncio
import sys
from collections.abc import Collection
from functools import cache
from typing import Any

import structlog
from fastapi import FastAPI
from langflow.api.v1 import endpoints, mcp_utils
from langflow.main import get_static_files_dir, setup_app
from lfx.base.models import provider_ssrf
from lfx.interface.initialize import loading

from citewell.langflow.capacity import keep_slot_for
from citewell.langflow.internals import install, middleware, require


def patched_app(shipped_sources: set[str], model_server: str | None) -> FastAPI:
    """LangFlow's application. Raises BadSetup if LangFlow has changed what a patch relies on."""
    install()
    _compile_once(shipped_sources)
    _answer_mcp_calls_once()
    _count_webhook_runs()
    if model_server:
        _trust_model_server(model_server)
    app: FastAPI = setup_app()
    middleware.add_to(app, get_static_files_dir())
    return app


def drop_log_entries_with(messages: Collection[str]) -> None:
    """LangFlow logs a failure five times with its whole message, which may quote a document."""

    def drop(logger: Any, method: str, entry: Any) -> Any:
        if method in ("error", "exception"):
            text = f"{entry.get('event')} {_exception_of(entry)}"
            if any(message in text for message in list(messages)):
                raise structlog.DropEvent
        return entry

    structlog.get_config()["processors"].insert(0, drop)


def _exception_of(entry: Any) -> Any:
    """structlog takes an exception, its `exc_info` or True for the one that is being handled."""
    given = entry.get("exc_info")
    return given[1] if isinstance(given, tuple) else sys.exception() if given is True else given


def _compile_once(sources: set[str]) -> None:
    """LangFlow compiles every node's source on every run, which is most of its overhead."""
    require(loading.instantiate_class, "eval_custom_component_code")
    anew = loading.eval_custom_component_code
    once = cache(anew)

    def compile_node(code: str, class_name: str | None = None) -> Any:
        return (once if code in sources else anew)(code, class_name)

    loading.eval_custom_component_code = compile_node


def _answer_mcp_calls_once() -> None:
    """LangFlow would send a tool's text twice, the first time with every line break doubled."""
    run_flow = mcp_utils.simple_run_flow

    async def run_without_copies(*arguments: Any, **named: Any) -> Any:
        response = await run_flow(*arguments, **named)
        for result in (result for outputs in response.outputs for result in outputs.outputs):
            if result and result.results:
                result.messages = []
        return response

    mcp_utils.simple_run_flow = run_without_copies


def _trust_model_server(url: str) -> None:
    """Let a stock model node call the operator's own model server, as it may call its vendor's.

    LANGFLOW_SSRF_ALLOWED_HOSTS would also open every other port of that host, to every stock node.
    """
    require(provider_ssrf.provider_httpx_clients, "_is_provider_default")
    is_default = provider_ssrf._is_provider_default

    def spelled(base_url: str | None) -> str:
        return (base_url or "").rstrip("/").replace("//localhost:", "//127.0.0.1:")

    provider_ssrf._is_provider_default = lambda base_url, default_url: (
        is_default(base_url, default_url) or spelled(base_url) == spelled(url)
    )


def _count_webhook_runs() -> None:
    """A webhook is answered at once, and its run goes on in a task, which keeps the request's slot."""
    require(endpoints.webhook_run_flow, "simple_run_flow_task")
    run_flow = endpoints.simple_run_flow_task

    async def run_in_slot(**arguments: Any) -> Any:
        keep_slot_for(asyncio.current_task())
        return await run_flow(**arguments)

    endpoints.simple_run_flow_task = run_in_slot
