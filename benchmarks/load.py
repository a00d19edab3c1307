"""Many askers at once on the simulated web: python -m benchmarks.load DATA_FOLDER"""

import argparse
import asyncio
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.corpus import Corpus
from benchmarks.serving import client_of, served, stream_answer
from benchmarks.simulated_web import environment_for, model_calls, simulated_web
from tests.langflow_server import MAIN, LangFlowServer

FILES = 1000


async def ask_all(server: LangFlowServer, questions: list[str], askers: int) -> str:
    """Half of the askers use the streaming API, and half /api/v1/run, which stores its messages."""
    waiting, outcomes, waits, health = list(questions), Counter(), [], []

    async def through_api(question: str) -> dict:
        timing = await stream_answer(client, question)
        waits.append(timing.first_token - timing.started)
        return timing.last_chunk["citewell"]

    async def through_run(question: str) -> dict:
        reply = await client.post(f"/api/v1/run/{MAIN}", json={"input_value": question})
        return reply.raise_for_status().json()["outputs"][0]["outputs"][0]["results"]["message"][
            "session_metadata"
        ]

    async def asker(number: int) -> None:
        while waiting:
            question = waiting.pop()
            try:
                response = await (through_run if number % 2 else through_api)(question)
            except (httpx.HTTPError, KeyError):
                outcomes["errors"] += 1
                continue
            outcomes["mixed up"] += response["metrics"]["question"].split() != question.split()
            outcomes["checked"] += any(claim["status"] != "unchecked" for claim in response["claims"])

    async def watch_health() -> None:
        while True:
            started = time.monotonic()
            (await client.get("/v1/health")).raise_for_status()
            health.append(time.monotonic() - started)
            await asyncio.sleep(0.25)

    async with client_of(server) as client:
        started, watching = time.monotonic(), asyncio.create_task(watch_health())
        await asyncio.gather(*map(asker, range(askers)))
        rate = outcomes["checked"] / (time.monotonic() - started) * 60
        watching.cancel()
    return (
        f"{rate:.0f} | {outcomes['errors']} | {outcomes['mixed up']} | {np.median(waits):.1f} | "
        f"{np.percentile(health, 99):.2f} | {max(health):.2f}"
    )


def database_bytes(server: LangFlowServer) -> int:
    with closing(sqlite3.connect(next((server.home / "langflow").glob("*.db")))) as database:
        return database.execute(
            "select page_count * page_size from pragma_page_count, pragma_page_size"
        ).fetchone()[0]


def start_other_work(server: LangFlowServer, corpus: Corpus, folder: Path, number: int) -> None:
    """New files for the folder's index, and a report in the background."""
    for place, document in enumerate(list(corpus.documents.values())[:FILES]):
        (folder / f"{number}-{place}.txt").write_text(f"Copy {number}\n\n{document.body}")
    asked = f"{corpus.questions_in('news')[-number].question} Write a report."
    body = {"model": "sonar-deep-research", "input": asked, "background": True}
    server.client.post("/v1/responses", json=body).raise_for_status()


def main(arguments: argparse.Namespace, folder: Path) -> None:
    corpus = Corpus(arguments.data)
    questions = [each.question for each in corpus.questions_in("news")][arguments.skip :][: arguments.round]
    with_folder = {"CITEWELL_FOLDER": str(folder)} if arguments.busy else {}
    columns = ["Questions", "Checked a minute", "Errors", "Mixed up", "First token, p50 s", "Health, p99 s"]
    columns += ["Health, worst s", "Memory MB", "Database KB a run"]
    print(f"| {' | '.join(columns)} |\n|{' --: |' * len(columns)}")
    with simulated_web(arguments.data) as web, served(environment_for(web) | with_folder) as server:
        for number in range(1, arguments.rounds + 1):
            model_calls(web)
            if arguments.busy:
                start_other_work(server, corpus, folder, number)
            before = database_bytes(server)
            # A new wording and new ports defeat every cache.
            row = asyncio.run(ask_all(server, [f"{text} ({number})" for text in questions], arguments.askers))
            memory = psutil.Process(server.process.pid).memory_info().rss / 1e6
            growth = (database_bytes(server) - before) / len(questions) / 1000
            print(f"| {number * len(questions):,} | {row} | {memory:,.0f} | {growth:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with pages.jsonl.gz and questions.jsonl.gz")
    parser.add_argument("--askers", type=int, default=16)
    parser.add_argument("--round", type=int, default=125, help="questions in a round")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--skip", type=int, default=0, help="start at this news question")
    parser.add_argument("--busy", action="store_true", help="index a folder and write a report meanwhile")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
