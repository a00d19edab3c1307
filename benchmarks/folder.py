"""What a folder's index finds, and what a large one costs.

    python -m benchmarks.folder manual FOLDER QUESTIONS.jsonl
    python -m benchmarks.folder size SCRATCH_FOLDER

A question has `question`, `subkind`, `folder` and `points`, each with the phrases (`any`) that state it.
Both keep their index, so that a second run makes no vectors.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from random import Random

import numpy as np
import psutil

from citewell.engine import Engine, start_run
from citewell.models.local import LocalModels
from citewell.pipelines import MAIN, SEARCH_WITH_CONTENT, Pipeline
from citewell.reading.library.library import Library
from citewell.reading.library.vectors import missing_vectors
from citewell.search.find import find_results
from citewell.settings import Settings
from citewell.stage import Context
from tests.langflow_server import LangFlowServer

EVIDENCE = Pipeline("evidence", "", "", SEARCH_WITH_CONTENT.stages)
_DICE = Random(1)
_WORDS = ["".join(_DICE.choices("aeioubdgklmnprst", k=_DICE.randint(4, 9))) for _ in range(50_000)]
# As in real text, the commonest words are in nearly every file.
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_FACT = "The lighthouse at Skerry Point was first lit in 1874."
_QUESTION = "When was the lighthouse at Skerry Point first lit?"


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def share_found(question: dict, texts: list[str]) -> float:
    text = "|".join(map(_words, texts))
    return statistics.mean(any(_words(one) in text for one in point["any"]) for point in question["points"])


async def manual(folder: Path, questions: list[dict], tokens: int) -> None:
    shares, sizes = defaultdict(list), []
    async with Engine(Settings(folder=folder, providers=["folder"])) as engine:
        library = engine.runtime.get(Library)
        await asyncio.to_thread(engine.runtime.get(LocalModels).load, True, ("embedding",))
        await library.keep_up(at_once=16)
        for row in questions:
            run = await engine.run(start_run(row["question"], evidence_tokens=tokens), EVIDENCE)
            share = share_found(row, [chunk.text for chunk in run.chunks])
            print(f"{share:4.0%} {row['question']}", *run.warnings)
            shares[row["subkind"]].append(share)
            sizes.append(sum(chunk.token_estimate for chunk in run.chunks))
    shares["all"] = [share for kind in shares.values() for share in kind]
    print(*(f"{kind} {statistics.mean(own):.0%}" for kind, own in shares.items()), sep=", ", end=", ")
    print(f"in {statistics.mean(sizes):,.0f} tokens")


def questions_in(file: str) -> list[dict]:
    return [row for row in map(json.loads, Path(file).read_text().splitlines()) if row["folder"]]


def made_up(words: int) -> str:
    return " ".join(_DICE.choices(_WORDS, cum_weights=_ZIPF, k=words))


def filled(folder: Path, files: int) -> Path:
    if not folder.exists():
        for number in range(files - 1):
            path = folder / str(number // 1000) / f"{number}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"# {made_up(3)}\n\n" + " ".join(f"The {made_up(12)}." for _ in range(6)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "lighthouse.md").write_text(_FACT)
    return folder


async def index(settings: Settings, random_vectors: bool) -> None:
    async with Engine(settings) as engine:
        library, models = engine.runtime.get(Library), engine.runtime.get(LocalModels)
        started = time.process_time()
        await library.refresh()
        print(f"Words: {time.process_time() - started:.1f} CPU s")
        await asyncio.to_thread(models.load, True, ("embedding",))
        embedder = await models.embedder()
        missing, started = await library.query(missing_vectors, embedder.name), time.process_time()
        if random_vectors and missing > 1000:
            real, dice = embedder.embed, np.random.default_rng(0)
            for _ in range(200):
                await real(made_up(80))
            print(f"Vectors: {200 / (time.process_time() - started):.0f} a CPU s. Those stored are random.")

            async def embed(text: str, urgent: bool = False):
                return dice.standard_normal(embedder.config["hidden_size"], np.float32) / 20

            embedder.embed = embed
            await library.keep_up()
            embedder.embed = real
        elif missing:
            await library.keep_up(at_once=16)
            print(f"Vectors: {missing / (time.process_time() - started):.0f} a CPU s")

        context, spent = Context(engine.runtime), []
        for question in [_QUESTION, *(f"What is the {made_up(_DICE.randint(2, 8))}?" for _ in range(50))]:
            started = time.perf_counter(), time.process_time()
            await find_results(start_run(question), context)
            spent.append((time.perf_counter() - started[0], time.process_time() - started[1]))
        for name, times in zip(("wall", "CPU"), np.array(spent[1:]).T * 1000, strict=True):
            print(f"Search, {name} ms: median {np.median(times):.0f}, slowest of 50 {times.max():.0f}")
        print(f"On disk: {library.database.path.stat().st_size / 1e6:.0f} MB")


def size(scratch: Path, files: int, random_vectors: bool, server: bool) -> None:
    for count in (1, files):
        print(f"\n{count:,} files")
        folder, home = filled(scratch / f"folder-{count}", count), scratch / f"home-{count}"
        if not home.exists():
            home.mkdir()
            (Settings.load().home / "models").mkdir(parents=True, exist_ok=True)
            (home / "models").symlink_to(Settings.load().home / "models")
        asyncio.run(index(Settings(folder=folder, home=home, providers=["folder"]), random_vectors))
        variables = {
            "CITEWELL_FOLDER": str(folder),
            "CITEWELL_HOME": str(home),
            "CITEWELL_PROVIDERS": "folder",
        }
        spent = [_new_process(os.environ | variables) for _ in range(3)]
        print("A new process answers in {:.2f} s, {:.2f} CPU s".format(*map(min, zip(*spent, strict=True))))
        if server:
            with closing(LangFlowServer(home, variables)) as served:
                for _ in range(10):
                    served.run(MAIN.endpoint, f"What is the {made_up(4)}?")
                family = [psutil.Process(served.process.pid)]
                family += family[0].children(recursive=True)
                print(f"The server holds {sum(one.memory_info().rss for one in family) / 1e6:.0f} MB")


def _new_process(environment: dict[str, str]) -> tuple[float, float]:
    before = os.times()
    answer = subprocess.check_output([sys.executable, "-m", "citewell", "ask", _QUESTION], env=environment)
    after = os.times()
    assert b"1874" in answer
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    of_manual, of_size = commands.add_parser("manual"), commands.add_parser("size")
    of_manual.add_argument("folder", type=Path)
    of_manual.add_argument("questions", type=questions_in)
    of_manual.add_argument("--tokens", type=int, default=4000)
    of_size.add_argument("scratch", type=Path)
    of_size.add_argument("--files", type=int, default=100_000)
    of_size.add_argument("--random-vectors", action="store_true", help="they cost as much to search")
    of_size.add_argument("--server", action="store_true", help="also measure a server's memory")
    options = vars(parser.parse_args())
    if options.pop("command") == "manual":
        asyncio.run(manual(**options))
    else:
        size(**options)
