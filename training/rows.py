"""The labels, and the files of examples."""

import gzip
import json

LABELS = ["entailment", "neutral", "contradiction", "remark"]
# The labels that an example may have.
SUPPORTED, ABSENT, CONTRADICTED, REMARK, UNSUPPORTED = [0], [1], [2], [3], [1, 2]


def read_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
