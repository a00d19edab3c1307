"""Each flow and interface on usual inputs and ten times those: python -m benchmarks.sizes"""

import base64
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from random import Random

from benchmarks.serving import served
from citewell.pipelines import PIPELINES
from tests.formats.samples import column, docx, pdf, word_paragraph
from tests.langflow_server import MAIN, LangFlowServer, shipped
from tests.servers import Server, article
from tests.world import FACT, QUESTION, World

COMMANDS = {
    MAIN: ["ask"],
    "search-api": ["search"],
    "agent-runs": ["ask", "--agent"],
    "deep-research": ["ask", "--research"],
}
ROUTES = {"search-api": "/search", "search-with-content": "/search", "agent-runs": "/v1/agent/runs"}
_DICE = Random(1)
_WORDS = ["".join(_DICE.choices("aeioubdgklmnprst", k=_DICE.randint(3, 9))) for _ in range(5000)]
_ASKED = count()


def made_up(sentences: int) -> list[str]:
    return [f"The {' '.join(_DICE.choices(_WORDS, k=10))} is in it." for _ in range(sentences)]


def seconds(call: Callable[[], object]) -> str:
    started = time.perf_counter()
    call()
    return f"{time.perf_counter() - started:.2f}"


class Interfaces:
    def __init__(self, server: LangFlowServer, environment: dict[str, str]) -> None:
        self.server, self.environment = server, environment

    def row(self, label: str, fields: Callable[[], dict], flow: str = MAIN, file: Path | None = None) -> None:
        """`fields` makes each request anew, so that no interface finds it cached by another."""
        times = [way(flow, fields(), file) for way in (self._run, self._api, self._command)]
        print(f"| {label} | {' | '.join(times)} |", flush=True)

    def _run(self, flow: str, fields: dict, file: Path | None) -> str:
        tweaks = {}
        if file:
            files = {"file": (file.name, file.read_bytes())}
            stored = self.server.client.post(f"/api/v1/files/upload/{shipped()['id']}", files=files).json()
            tweaks = {"ChatInput-citewell": {"files": [stored["file_path"]]}}
        return seconds(lambda: self.server.run(flow, fields, tweaks=tweaks))

    def _api(self, flow: str, fields: dict, file: Path | None) -> str:
        body = fields | ({"max_tokens_per_page": 256} if flow == "search-with-content" else {})
        if flow not in ROUTES:
            parts = [{"type": "text", "text": body.pop("query", "")}]
            if file:
                attached = {"filename": file.name, "file_data": base64.b64encode(file.read_bytes()).decode()}
                parts.append({"type": "file", "file": attached})
            body = {"model": flow, "messages": [{"role": "user", "content": parts}]} | body
        route = ROUTES.get(flow, "/chat/completions")
        return seconds(lambda: self.server.client.post(route, json=body).raise_for_status())

    def _command(self, flow: str, fields: dict, file: Path | None) -> str:
        if flow == "visual-crawler":
            arguments = ["read", *fields["urls"]]
        elif flow in COMMANDS:
            arguments = [*COMMANDS[flow], json.dumps(fields), *(["--file", str(file)] if file else [])]
        else:
            return " | "
        return self._timed_command(arguments)

    def verify_row(self, claims: int, file: Path) -> None:
        def row() -> dict:
            facts = made_up(claims)
            return {"id": 1, "answer": " ".join(facts).replace("is in it", "is there"), "sources": facts}

        api = seconds(lambda: self.server.client.post("/v1/verify", json=row()).raise_for_status())
        file.write_text(json.dumps(row()))
        print(f"| Verifying {claims} claims | | {api} | {self._timed_command(['verify', str(file)])} |")

    def _timed_command(self, arguments: list[str]) -> str:
        command = [sys.executable, "-m", "citewell", *arguments]
        started = time.perf_counter()
        process = subprocess.Popen(
            command, env=os.environ | self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, used = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"citewell {arguments[0]} failed")
        return f"{time.perf_counter() - started:.2f} | {used.ru_maxrss / 1000:,.0f}"


def question(**fields: object) -> dict:
    return {"query": f"{QUESTION} ({next(_ASKED)})", **fields}


def conversation(turns: int) -> dict:
    said = [{"role": role, "content": " ".join(made_up(8))} for role in ["user", "assistant"] * turns]
    return {"messages": [*said, {"role": "user", "content": question()["query"]}]}


def main(scratch: Path, world: World) -> None:
    folder = scratch / "documents"
    folder.mkdir()
    (folder / "first.md").write_text(FACT)
    page = {"*": lambda call: article("A page", *made_up(150), FACT)}
    sites = [Server(page, f"127.0.2.{number}") for number in range(1, 81)]

    def urls(number: int) -> dict:
        return question(urls=[f"{site.url}/{next(_ASKED)}" for site in sites[:number]], disable_search=True)

    environment = world.environment | {"CITEWELL_FOLDER": str(folder)}
    print("| Input | `/api/v1/run` s | API s | CLI s | CLI MB |\n| --- |" + " --: |" * 4)
    with served(environment) as server:
        server.run(MAIN, QUESTION)
        interfaces = Interfaces(server, environment)
        for flow in PIPELINES:
            interfaces.row(f"`{flow}`", (lambda: urls(8)) if flow == "visual-crawler" else question, flow)
        for size in (8, 80):
            interfaces.row(f"{size} pages", lambda size=size: urls(size))
        for size in (50, 500):
            (scratch / "book.pdf").write_bytes(
                pdf(*(column(made_up(40)) for _ in range(size)), column([FACT]))
            )
            interfaces.row(f"A PDF of {size} pages", question, file=scratch / "book.pdf")
            summary = partial(question, query="Summarise this document")
            interfaces.row("Its summary", summary, file=scratch / "book.pdf")
        for size in (500, 20_000):
            (scratch / "notes.docx").write_bytes(docx("".join(map(word_paragraph, [*made_up(size), FACT]))))
            interfaces.row(f"A Word file of {size:,} paragraphs", question, file=scratch / "notes.docx")
        for size in (1000, 100_000):
            rows = (f"{number},{_DICE.choice(_WORDS)},{_DICE.randint(1, 999)}" for number in range(size))
            (scratch / "sales.csv").write_text("\n".join(["order,product,amount", *rows]))
            total = partial(question, query="What is the total amount?")
            interfaces.row(f"A table of {size:,} rows", total, file=scratch / "sales.csv")
        for size in (5, 100):
            interfaces.verify_row(size, scratch / "answer.jsonl")
        for size in (5, 50):
            interfaces.row(f"{size} earlier turns", lambda size=size: conversation(size))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, closing(World()) as world:
        main(Path(scratch), world)
