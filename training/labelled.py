"""The labelled data, and its split by source. docs/training.md describes the files."""

import hashlib
from dataclasses import dataclass

from citewell.claims.compare import Hypothesis
from citewell.claims.split import split_statements
from training.rows import read_lines


@dataclass(frozen=True)
class Labelled:
    kind: str
    group: str
    hypothesis: Hypothesis
    passages: tuple[str, ...]
    # None where only the whole answer was judged, and found unfaithful.
    supported: bool | None
    # The words that people marked.
    marked: tuple[str, ...] = ()
    # Of a real answer: "qa" or "summary".
    task: str = ""


def part_of(group):
    """Two eighths of the sources are only ever reported on, and one eighth sets the cut-offs."""
    eighth = hashlib.sha256(f"split {group}".encode()).digest()[0] % 8
    return "test" if eighth < 2 else "validation" if eighth == 2 else "train"


def read_answers(data):
    return read_lines(data / "answers/dev.jsonl.gz")


def claims_of(answer):
    by_people, passages = answer["labelled_by"] == "people", tuple(answer["passages"])
    for statement in split_statements(answer["answer"], ()):
        spans = [
            (max(first, statement.start), min(last, statement.end))
            for first, last, _ in answer["spans"] or ()
        ]
        marked = tuple(answer["answer"][first:last] for first, last in spans if first < last)
        supported = not marked if by_people else answer["faithful"] or None
        kind = "marked" if marked else "unmarked" if by_people else "recent"
        for text in statement.assertions:
            hypothesis = Hypothesis(text, statement.before, answer["question"])
            yield Labelled(kind, answer["group"], hypothesis, passages, supported, marked, answer["task"])


def hard_claims(data):
    for row in read_lines(data / "claims/dev.jsonl.gz"):
        group = "-".join(row["id"].split("-")[:2])
        yield Labelled(row["source"], group, Hypothesis(row["claim"]), (row["evidence"],), row["supported"])
