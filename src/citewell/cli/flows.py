"""`citewell flows import`."""

import asyncio

import httpx

from citewell.langflow.credentials import api_key
from citewell.langflow.importing import Imported, import_flows
from citewell.settings import Settings


def import_into(url: str | None, *, force: bool) -> None:
    settings = Settings.load()
    base_url = url or settings.langflow_base_url

    async def send() -> list[Imported]:
        key = {"x-api-key": api_key(settings, base_url)}
        async with httpx.AsyncClient(base_url=base_url, headers=key, timeout=60) as client:
            return await import_flows(client, force=force)

    imported = asyncio.run(send())
    for flow in imported:
        print(f"{flow.id}  {flow.endpoint:<28}{flow.status}")
    if any(flow.status == "kept your edits" for flow in imported):
        print("To replace the flows that you edited, add --force.")
