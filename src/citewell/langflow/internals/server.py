"""The patches that `citewell serve` makes to LangFlow's server. lfx alone cannot import this."""

import asyncio
import sys
from collections.abc import Collection
from functools import cache
from typing import Any

import structlog
from cachetools import cached
from fastapi import FastAPI
from langflow.api.v1 import endpoints, mcp_utils
from langflow.main import get_static_files_dir, setup_app
from lfx.base.models import provider_ssrf
from lfx.custom.custom_component.component import Component
from lfx.graph.vertex.param_handler import ParameterHandler
from lfx.interface.components import component_cache
from lfx.interface.initialize import loading

from citewell.langflow.capacity import keep_slot_for
from citewell.langflow.internals import install, middleware, require


def patched_app(shipped_sources: set[str], model_server: str | None) -> FastAPI:
    """LangFlow's application. Raises BadSetup if LangFlow has changed what a patch relies on."""
    install()
    _compile_once(shipped_sources)
    _find_file_fields_once(shipped_sources)
    _skip_needless_sessions()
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
    """LangFlow compiles each node's source and reads its annotations on every run."""
    require(loading.instantiate_class, "eval_custom_component_code")
    require(Component._set_output_return_type, "_get_method_return_type")
    anew = loading.eval_custom_component_code

    @cache
    def once(code: str, class_name: str | None) -> Any:
        kind = anew(code, class_name)
        kind._get_method_return_type = cached({}, lambda node, method: method)(kind._get_method_return_type)
        return kind

    def compile_node(code: str, class_name: str | None = None) -> Any:
        return (once if code in sources else anew)(code, class_name)

    loading.eval_custom_component_code = compile_node


def _find_file_fields_once(sources: set[str]) -> None:
    """LangFlow searches its whole registry for a node's file fields, twice a run."""
    require(ParameterHandler._canonical_file_fields, "template_dict", "all_types_dict")
    anew, known = ParameterHandler._canonical_file_fields, dict[str, Any]()

    def file_fields(handler: Any) -> Any:
        code = str(handler.template_dict.get("code", {}).get("value"))
        if code not in sources or not component_cache.all_types_dict:
            return anew(handler)
        if code not in known:
            known[code] = anew(handler)
        return known[code]

    ParameterHandler._canonical_file_fields = file_fields


def _skip_needless_sessions() -> None:
    """LangFlow opens a database session for each node's global variables, even if the node has none."""
    require(loading.get_instance_results, "update_params_with_load_from_db_fields")
    load = loading.update_params_with_load_from_db_fields

    async def load_if_any(node: Any, params: Any, load_from_db_fields: Any, **options: Any) -> Any:
        return await load(node, params, load_from_db_fields, **options) if load_from_db_fields else params

    loading.update_params_with_load_from_db_fields = load_if_any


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
