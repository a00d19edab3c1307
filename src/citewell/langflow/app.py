"""The LangFlow application that `citewell serve` runs, with the flows imported as it starts."""

import asyncio
import gc
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import httpx
from fastapi import FastAPI
from filelock import AsyncFileLock

from citewell.langflow import host
from citewell.langflow.credentials import admin_key, note_issued_keys
from citewell.langflow.importing import import_flows, shipped_flows
from citewell.langflow.internals import database, server
from citewell.settings import Settings
from citewell.warmup import Warmup


def create_app() -> FastAPI:
    settings = Settings.load()
    app = server.patched_app(_shipped_sources(), settings.model_base_url)
    start_langflow = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as running:
            runtime = await running.enter_async_context(host.runtime())
            # One worker at a time. On PostgreSQL a worker waits for LangFlow's own lock inside a transaction,
            # and a migration of the worker that holds it waits for all transactions to end.
            async with AsyncFileLock(settings.home / "start.lock"):
                await running.enter_async_context(start_langflow(app))
                await _choose_admin_key(settings)
                await _import_flows(app)
            server.drop_log_entries_with(host.LOGGED_FAILURES)
            _freeze_heap()
            announcing = asyncio.create_task(_announce(runtime.get(Warmup)))
            yield
            announcing.cancel()

    app.router.lifespan_context = lifespan
    return app


def _shipped_sources() -> set[str]:
    """These nodes hold no state in their classes, as a user's own node might."""
    nodes = (node["data"]["node"] for flow in shipped_flows() for node in flow["data"]["nodes"])
    return {node["template"]["code"]["value"] for node in nodes if "code" in node["template"]}


async def _choose_admin_key(settings: Settings) -> None:
    """LangFlow takes this variable for the administrator's key, whoever's it is."""
    given = os.environ["LANGFLOW_API_KEY"]
    os.environ["LANGFLOW_API_KEY"] = admin_key(settings, given, await database.issued_keys())
    if os.environ["LANGFLOW_API_KEY"] != given:
        print(
            "LANGFLOW_API_KEY is a user's key, and stays one. The saved key is the administrator's.",
            flush=True,
        )
    database.on_key_issued(lambda digest: note_issued_keys(settings, [digest]))


async def _import_flows(app: FastAPI) -> None:
    transport, key = httpx.ASGITransport(app), {"x-api-key": os.environ["LANGFLOW_API_KEY"]}
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1", headers=key) as client:
        for flow in await import_flows(client):
            if flow.status != "up to date":
                print(f"{flow.endpoint}: {flow.status}", flush=True)


async def _announce(warmup: Warmup) -> None:
    await warmup.wait()
    _freeze_heap()
    print("Citewell is ready.", flush=True)


def _freeze_heap() -> None:
    """A full collection would otherwise walk all of LangFlow's objects, and stall every run for a second."""
    gc.collect()
    gc.freeze()
    gc.enable()
