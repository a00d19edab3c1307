"""Claim checking on labelled claims whose sources the verifier was not trained on.

    python -m benchmarks.claims DATA_FOLDER [--part validation] [--beside "OTHER/bin/citewell"]

docs/training.md describes the data. `--beside` also gives the claims to another release's `citewell verify`.
"""

import argparse
import asyncio
import json
import resource
import shlex
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from citewell.claims.compare import Hypothesis
from citewell.claims.evidence import Evidence
from citewell.claims.judge import judge
from citewell.claims.standalone import load_verifier
from citewell.runtime import Runtime
from citewell.stage import Context
from training.labelled import Labelled, claims_of, hard_claims, part_of, read_answers
from training.rows import read_lines, write_lines

HARD = ("wice", "expertqa", "factcheck")
STATUSES = ("supported", "uncertain", "unsupported", "unchecked")
NAMES = {
    ("recent", True): "Faithful claims of recent models",
    ("marked", False): "Claims that people marked",
    ("written", True): "Model-written, faithful",
    ("written", False): "Model-written, with an error",
    ("across", True): "Another language on English, faithful",
    ("across", False): "Another language on English, with an error",
    ("within", True): "Another language on itself, faithful",
    ("within", False): "Another language on itself, with an error",
}


def labelled_claims(data, part):
    real = [
        claim
        for answer in read_answers(data)
        if part_of(answer["group"]) == part
        for claim in claims_of(answer)
    ]
    # Those that mention a passage are about the answer's prompt.
    claims = [
        claim
        for claim in real
        if (claim.kind, claim.supported) in NAMES and "passage" not in claim.hypothesis.text.lower()
    ]
    claims += [claim for claim in hard_claims(data) if part_of(claim.group) == part]
    for row in read_lines(data / "answers/written.jsonl") if part == "test" else ():
        text = "\n".join([*row["titles"], "", row["evidence"]])
        claims.append(
            Labelled("written", "", Hypothesis(row["claim"], "", row["question"]), (text,), row["supported"])
        )
    return claims


def foreign_claims():
    for row in json.loads(Path(__file__).with_name("foreign_claims.json").read_bytes()):
        for kind, source in (("across", row["english"]), ("within", row["source"])):
            for key in ("faithful", "errors"):
                yield from (
                    Labelled(kind, "", Hypothesis(text), (source,), key == "faithful") for text in row[key]
                )


async def check_here(claims):
    async with Runtime() as runtime:
        context, evidence_of = Context(runtime), cache(Evidence)
        await load_verifier(context, show_progress=True)
        started = time.process_time()
        verdicts = [
            await judge(one.hypothesis, list(map(evidence_of, one.passages)), context) for one in claims
        ]
        return [(verdict.status, verdict.score) for verdict in verdicts], time.process_time() - started


def check_with(command, claims):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "claims.jsonl")
        write_lines(path, ({"claim": one.hypothesis.text, "evidence": one.passages} for one in claims))
        started = resource.getrusage(resource.RUSAGE_CHILDREN)
        rows = map(json.loads, subprocess.check_output([*shlex.split(command), "verify", path]).splitlines())
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(started[:2])
    return [(row["status"], row["score"]) for row in rows], seconds


def auc(yes, no):
    return (1 + np.sign(yes[:, None] - no).mean()) / 2


def interval(claims, hits):
    """For the share of hits, at 95%. Errors come in runs, so whole sources are drawn again."""
    sources = np.unique([claim.group for claim in claims], return_inverse=True)[1]
    drawn = np.random.default_rng(0).integers(sources.max() + 1, size=(2000, sources.max() + 1))
    shares = np.bincount(sources, hits)[drawn].sum(axis=1) / np.bincount(sources)[drawn].sum(axis=1)
    return "{:.0%} to {:.0%}".format(*np.quantile(shares, [0.025, 0.975]))


def report(name, claims, verdicts, seconds):
    statuses, scores = map(np.array, zip(*verdicts, strict=True))
    rows = defaultdict(list)
    for number, claim in enumerate(claims):
        rows[claim.kind, claim.supported].append(number)
    print(f"\n{name:44}{'claims':>8}", *(f"{status:>11}" for status in STATUSES))
    for key in filter(rows.get, NAMES):
        shares = (f"{np.mean(statuses[rows[key]] == status):11.1%}" for status in STATUSES)
        print(f"{NAMES[key]:44}{len(rows[key]):8}", *shares)
    if errors := rows["marked", False]:
        for status in ("supported", "unsupported"):
            print(f"Errors {status}: {interval([claims[n] for n in errors], statuses[errors] == status)}")
        faithful = rows["recent", True]
        print(f"Real answers: AUC {auc(scores[faithful], scores[errors]):.3f}")
        for task, title in (("qa", "questions"), ("summary", "summaries")):
            yes, no = ([n for n in numbers if claims[n].task == task] for numbers in (faithful, errors))
            passed = f"{np.sum(statuses[no] == 'supported')} of {len(no)} errors supported"
            print(f"Real answers, {title}: AUC {auc(scores[yes], scores[no]):.3f}, {passed}")
        classes = [(scores[rows[kind, True]], scores[rows[kind, False]]) for kind in HARD]
        table = [[50 * ((yes >= 0.5).mean() + (no < 0.5).mean()), auc(yes, no)] for yes, no in classes]
        for kind, (accuracy, area) in zip([*HARD, "mean"], [*table, np.mean(table, axis=0)], strict=True):
            print(f"Hard claims, {kind}: balanced accuracy {accuracy:.1f}, AUC {area:.3f}")
    print(f"{seconds / len(claims) * 1000:.0f} CPU ms a claim", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["test", "validation", "foreign"], default="test")
    parser.add_argument("--beside", metavar="COMMAND")
    arguments = parser.parse_args()
    is_foreign = arguments.part == "foreign"
    claims = list(foreign_claims()) if is_foreign else labelled_claims(arguments.data, arguments.part)
    report("Citewell", claims, *asyncio.run(check_here(claims)))
    if arguments.beside:
        report(arguments.beside[-40:], claims, *check_with(arguments.beside, claims))


if __name__ == "__main__":
    main()
