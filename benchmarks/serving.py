"""A `citewell serve` for benchmarks, and a client that times its streaming API."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import httpx

from citewell.settings import Settings
from tests.langflow_server import LangFlowServer


@dataclass
class Timing:
    question: str
    started: float = field(default_factory=time.time)
    first_token: float = 0
    last_token: float = 0
    ended: float = 0
    last_chunk: dict = field(default_factory=dict)

    def note_token(self) -> None:
        self.last_token = time.time()
        self.first_token = self.first_token or self.last_token


def link_models(home: Path) -> None:
    models = Settings.load().home / "models"
    models.mkdir(parents=True, exist_ok=True)
    (home / "models").symlink_to(models)


@contextmanager
def served(environment: dict[str, str]) -> Iterator[LangFlowServer]:
    """A server with an empty database, and the local models that this user has already."""
    with tempfile.TemporaryDirectory() as home:
        link_models(Path(home))
        with closing(LangFlowServer(Path(home), environment)) as server:
            yield server


def client_of(server: LangFlowServer) -> httpx.AsyncClient:
    return httpx.AsyncClient(base_url=server.url, headers={"x-api-key": server.key}, timeout=120)


async def stream_answer(
    client: httpx.AsyncClient, question: str, earlier: Sequence[str] = (), **fields: object
) -> Timing:
    """`earlier` are the turns before the question, the user's first."""
    timing = Timing(question)
    turns = zip(cycle(["user", "assistant"]), [*earlier, question])
    messages = [{"role": role, "content": text} for role, text in turns]
    body = {"model": "sonar-pro", "messages": messages, "stream": True, **fields}
    async with client.stream("POST", "/chat/completions", json=body) as response:
        response.raise_for_status()
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                timing.last_chunk = json.loads(line.removeprefix("data: "))
                if timing.last_chunk["choices"][0]["delta"].get("content"):
                    timing.note_token()
    timing.ended = time.time()
    return timing
