"""The interface to a model's server, and the profile of the model that the server reports."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from citewell.http import Services
from citewell.models.deltas import Delta
from citewell.models.failures import ServerError
from citewell.runtime import Runtime

LOAD_SECONDS = 300
_LOOKUP_SECONDS = 10


@dataclass(frozen=True)
class Profile:
    window: int | None = None
    longest_reply: int | None = None
    reasons: bool = False
    lowest_effort: str = "none"
    # The fields of Generation that would never reach the model.
    drops: frozenset[str] = frozenset()
    # Ollama, llama.cpp or LM Studio, which may well run on a processor, one call at a time.
    is_local: bool = False


class Transport(ABC):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = settings = runtime.settings
        self.name = settings.model or ""
        self.key = settings.model_api_key.get_secret_value() if settings.model_api_key else None

    @abstractmethod
    async def describe(self) -> Profile:
        """Raises httpx.HTTPError or ServerError if the server cannot tell yet."""

    async def load(self) -> None:
        """Have the server load the model, if it may not have it in memory. Raises like `describe`."""
        return

    @abstractmethod
    def stream(self, request: dict[str, Any]) -> AsyncGenerator[Delta]:
        """The reply to a request in OpenAI's format. A whole one has a finish reason."""


class HttpTransport(Transport):
    @asynccontextmanager
    async def _send(self, url: str, body: Any = None, seconds: float = 3600) -> AsyncIterator[httpx.Response]:
        async with self.runtime.get(Services).client.stream(
            "GET" if body is None else "POST",
            url,
            json=body,
            headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
            timeout=httpx.Timeout(seconds, connect=min(seconds, 10)),
        ) as response:
            if not response.is_success:
                message = (await response.aread()).decode(errors="replace")
                raise ServerError(message, response.status_code, response.headers)
            yield response

    async def _lookup(self, url: str, body: Any = None, seconds: float = _LOOKUP_SECONDS) -> dict[str, Any]:
        """A JSON object, or an empty one from a server that has no such thing to tell."""
        try:
            async with self._send(url, body, seconds) as response:
                await response.aread()
            info = response.json()
        except ServerError as error:
            if error.status_code == 503:
                raise
            return {}
        except ValueError:
            return {}
        return info if isinstance(info, dict) else {}
