"""The routes that open a cited upload or a document of the folder in the browser."""

import asyncio
from contextlib import suppress
from pathlib import PurePath
from urllib.parse import quote
from uuid import UUID

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse

from citewell.langflow import host
from citewell.langflow.internals.database import Account
from citewell.reading.failures import NotRead
from citewell.reading.folder import url_of
from citewell.reading.library.library import Library

router = APIRouter(prefix="/documents", include_in_schema=False)

# No other type is shown. HTML above all would run its scripts with the user's login.
_SHOWN = {".pdf": "application/pdf"} | dict.fromkeys([".txt", ".md", ".rst"], "text/plain")
# Raised as an HTTPException, it would become LangFlow's home page.
_NOT_FOUND = "There is no such document, or it is not yours. Log in as the user who asked."


@router.get("/upload/{folder}/{name}")
async def open_upload(folder: UUID, name: str, request: Request) -> Response:
    with suppress(OSError, ValueError):
        if account := await Account.of_login(request):
            return Response(await account.read_upload(folder, name), headers=_headers(name))
    return PlainTextResponse(_NOT_FOUND, 404)


@router.get("/folder/{name:path}")
async def open_from_folder(name: str, request: Request) -> Response:
    runtime = host.runtime() if await Account.of_login(request) else host.runtime().for_visitors()
    if runtime.settings.folder:
        with suppress(NotRead):
            path = await asyncio.to_thread(runtime.get(Library).files.locate, url_of(name))
            return FileResponse(path, headers=_headers(path.name))
    return PlainTextResponse(_NOT_FOUND, 404)


def _headers(name: str) -> dict[str, str]:
    kind = _SHOWN.get(PurePath(name).suffix.lower())
    return {
        "Content-Type": f"{kind}; charset=utf-8" if kind else "application/octet-stream",
        "Content-Disposition": f"{'inline' if kind else 'attachment'}; filename*=UTF-8''{quote(name)}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
