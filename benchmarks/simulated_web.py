"""A web on loopback with fixed delays, in a process of its own: a search engine, 200 sites and a model.

The delays are assumptions. Each question's pages are served on a port of their own, so that no system gains
from pages, robots.txt files or connections that an earlier question left behind.
"""

import asyncio
import json
import math
import multiprocessing
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from random import Random

import httpx
from aiohttp import web

from benchmarks.corpus import Corpus, Document, PlainIndex, Question
from citewell.text import estimate_tokens, sentences
from tests.langflow_server import free_port

SITES = 200
PAGE_BYTES = 150_000
ROBOTS_SECONDS = 0.15
TOKENS_A_SECOND = 80


def search_delay(question: Question) -> float:
    return Random(question.id).uniform(0.5, 0.9)


def page_fate(url: str) -> tuple[float, int]:
    """How long a page takes, and its status."""
    dice = Random(url)
    usual, luck = dice.lognormvariate(math.log(0.3), 0.6), dice.random()
    if luck < 0.08:
        return 4, 200
    if luck < 0.12:
        return 600, 200
    return usual, 403 if luck < 0.17 else 200


def dressed(document: Document) -> str:
    """The text inside the menus, teasers and scripts of a news site."""
    menu = "".join(f'<li class="item"><a href="/section/{n}">Section {n}</a></li>' for n in range(250))
    teasers = "".join(f'<div class="card"><a href="/story/{n}">Other story {n}</a></div>' for n in range(150))
    paragraphs = "".join(f"<p>{escape(line)}</p>" for line in document.body.splitlines() if line.strip())
    dated = f'<meta property="article:published_time" content="{document.date}">' if document.date else ""
    title = escape(document.title)
    start = f'<!doctype html><html><head><meta charset="utf-8"><title>{title}</title>{dated}</head><body>'
    body = (
        f"<header><nav><ul>{menu}</ul></nav></header><main><article><h1>{title}</h1>{paragraphs}</article>"
        f"</main><aside>{teasers}</aside><footer><ul>{menu}</ul></footer>"
    )
    script = "track({id:1234,slot:'top'});" * (max(PAGE_BYTES - len(body), 0) // 28)
    return f"{start}{body}<script>{script}</script></body></html>"


def scripted_text(prompt: str, question: Question) -> tuple[str, str]:
    """What kind of call this is, and the reply. An answer is six reworded sentences of its evidence."""
    keywords = " ".join(sorted(question.question.split(), key=len)[-4:])
    queries = [f"{keywords} {angle}" for angle in ["who", "what", "when", "where", "why"]]
    if "agent_role_prompt" in prompt:
        return "plan", json.dumps({"server": "News Agent", "agent_role_prompt": "You research the news."})
    if "follow-up questions" in prompt[:100]:
        return "related", "\n".join(f"What else is known of {query}?" for query in queries[:3])
    if re.search(r"sub-questions|search queries|\"queries\"", prompt[:1500]) and "<sources>" not in prompt:
        return "plan", json.dumps(queries[: 3 if "Write 3" in prompt else 5])
    chunks = re.findall(r"Chunk \[([\d.]+)\]\n(.*?)(?=\n\n(?:Chunk|Source) \[|\n</sources>)", prompt, re.S)
    claims = []
    for chunk_id, text in chunks:
        for words in (sentence.split() for sentence in sentences(text)):
            if 12 <= len(words) <= 30:
                kept = " ".join(word for place, word in enumerate(words, 1) if place % 7).rstrip(".")
                claims.append(f"Reportedly, {kept} [{chunk_id}].")
                break
    return "answer", " ".join(claims[:6]) or "The sources give the answer."


class SimulatedWeb:
    def __init__(self, folder: Path) -> None:
        self.corpus = Corpus(folder)
        self.questions = [question for question in self.corpus.questions if question.results]
        self.index = PlainIndex([question.question for question in self.questions])
        self.documents = list(self.corpus.documents.values())
        self.numbers = {document.url: number for number, document in enumerate(self.documents)}
        self.ports: dict[str, int] = {}
        self.listeners: list[web.TCPSite] = []
        self.calls: list[dict] = []

    async def serve(self, port: int) -> None:
        app = web.Application(client_max_size=2**26)
        app.add_routes(
            [
                web.get("/search", self.search),
                web.get("/robots.txt", self.robots),
                web.get("/page/{number}", self.page),
                web.post("/v1/chat/completions", self.chat),
                web.post("/v1/embeddings", self.embeddings),
                web.post("/reset", self.reset),
            ]
        )
        self.runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", port).start()
        await asyncio.Event().wait()

    def question_in(self, text: str) -> Question:
        return self.questions[int(self.index.scores(text).argmax())]

    def script(self, prompt: str, question: Question) -> tuple[str, str]:
        return scripted_text(prompt, question)

    async def reset(self, request: web.Request) -> web.Response:
        """Give the model's log, and move every site to new ports."""
        calls, listeners = self.calls, self.listeners
        self.calls, self.listeners, self.ports = [], [], {}
        for listener in listeners:
            await listener.stop()
        return web.json_response(calls)

    async def search(self, request: web.Request) -> web.Response:
        question = self.question_in(request.query["q"])
        ready = asyncio.create_task(asyncio.sleep(search_delay(question)))
        hosts = {hit.url: f"127.0.1.{Random(hit.url).randint(1, SITES)}" for hit in question.results}
        if question.id not in self.ports:
            port = next(port for port in iter(free_port, None) if port not in self.ports.values())
            self.ports[question.id] = port
            for host in set(hosts.values()):
                self.listeners.append(web.TCPSite(self.runner, host, port))
                await self.listeners[-1].start()
        results = [
            {
                "url": f"http://{hosts[hit.url]}:{self.ports[question.id]}/page/{self.numbers[hit.url]}",
                "title": hit.title,
                "content": hit.snippet,
            }
            for hit in question.results
        ]
        await ready
        return web.json_response({"results": results, "unresponsive_engines": []})

    async def robots(self, request: web.Request) -> web.Response:
        await asyncio.sleep(ROBOTS_SECONDS)
        return web.Response(text="User-agent: *\nDisallow: /private/\n")

    async def page(self, request: web.Request) -> web.Response:
        document = self.documents[int(request.match_info["number"])]
        delay, status = page_fate(f"fate/{document.url}")
        await asyncio.sleep(delay)
        text = dressed(document) if status == 200 else "Forbidden"
        return web.Response(text=text, status=status, content_type="text/html")

    async def embeddings(self, request: web.Request) -> web.Response:
        """Hashed words with no delay, for a peer that filters by similarity."""
        texts = (await request.json())["input"]
        vectors = []
        for text in [texts] if isinstance(texts, str) else texts:
            vectors.append([0.0] * 255 + [8.0])
            for word in set(re.findall(r"\w{4,}", str(text).lower())):
                vectors[-1][zlib.crc32(word.encode()) % 255] = 1.0
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return web.json_response({"data": data, "model": "hashed", "usage": {"total_tokens": 0}})

    async def chat(self, request: web.Request) -> web.StreamResponse:
        arrived, body = time.time(), await request.json()
        prompt = "\n".join(str(message["content"]) for message in body["messages"])
        question = next((q for q in self.questions if q.question.strip() in prompt), self.questions[0])
        kind, text = self.script(prompt, question)
        tokens = estimate_tokens(prompt)
        await asyncio.sleep(0.4 + tokens / 10_000 - (time.time() - arrived))
        call = {"kind": kind, "question": question.question, "tokens": tokens, "arrived": arrived}
        self.calls.append(
            call
            | {"prompt": prompt, "first_token": time.time(), "has_answer": question.is_answered_by([prompt])}
        )
        usage = {"prompt_tokens": tokens, "completion_tokens": len(text) // 4, "total_tokens": 0}
        reply = {"id": "c", "created": 1, "model": "scripted"}
        if not body.get("stream"):
            await asyncio.sleep(len(text) / 4 / TOKENS_A_SECOND)
            choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            return web.json_response(reply | {"choices": [choice], "usage": usage})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        started, text = time.monotonic(), text[: 4 * (body.get("max_tokens") or len(text))]
        for start in [*range(0, len(text), 4), None]:
            delta = {} if start is None else {"role": "assistant", "content": text[start : start + 4]}
            choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
            chunk = reply | {"object": "chat.completion.chunk", "choices": [choice]}
            await response.write(
                f"data: {json.dumps(chunk if delta else chunk | {'usage': usage})}\n\n".encode()
            )
            if start is not None:
                await asyncio.sleep(started + (start / 4 + 1) / TOKENS_A_SECOND - time.monotonic())
        await response.write(b"data: [DONE]\n\n")
        return response


class PinnedWeb(SimulatedWeb):
    """Every search gives the results of the question that was pinned, however it is worded."""

    async def reset(self, request: web.Request) -> web.Response:
        if request.can_read_body:
            self.pinned = await request.json()
        return await super().reset(request)

    def question_in(self, text: str) -> Question:
        return next(question for question in self.questions if question.id == self.pinned["results_of"])


def pin(url: str, **pinned: object) -> None:
    httpx.post(f"{url}/reset", json=pinned, timeout=120)


def _serve(kind: type[SimulatedWeb], folder: Path, port: int) -> None:
    asyncio.run(kind(folder).serve(port))


@contextmanager
def simulated_web(folder: Path, kind: type[SimulatedWeb] = SimulatedWeb) -> Iterator[str]:
    """Run the web, and give the URL of its search engine and model."""
    port = free_port()
    process = multiprocessing.get_context("spawn").Process(
        target=_serve, args=(kind, folder, port), daemon=True
    )
    process.start()
    try:
        httpx.Client(transport=httpx.HTTPTransport(retries=8)).post(f"http://127.0.0.1:{port}/reset")
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()


def model_calls(url: str) -> list[dict]:
    """The model's calls since the last time. After this every page is cold again."""
    return httpx.post(f"{url}/reset", timeout=120).json()


def environment_for(url: str) -> dict[str, str]:
    """Citewell's default settings, but for where the web and the model are."""
    return {
        "CITEWELL_PROVIDERS": "searxng",
        "CITEWELL_SEARXNG_URL": url,
        "CITEWELL_ALLOWED_NETWORKS": "127.0.1.0/24",
        "CITEWELL_MODEL": "openai/scripted",
        "CITEWELL_MODEL_BASE_URL": f"{url}/v1",
    }
