"""Trains a verifier's adapter: python -m training.train english EXAMPLES.jsonl ADAPTER.safetensors"""

import argparse
import random
from pathlib import Path
from typing import NamedTuple

import torch

from training.fitting import fit
from training.network import Network
from training.rows import read_lines

# A long excerpt costs twice the time, and teaches little that the short one of its claim does not.
LONG_FROM_LETTERS, LONG_SHARE = 950, 0.22


class Recipe(NamedTuple):
    model: str
    rank: int
    from_layer: int
    rate: float
    # How often an example is seen on average, by its kind, and for any other kind.
    times: dict[str, float]
    otherwise: float


def seen(real, written, scarce, foreign):
    return (
        dict.fromkeys(["recent", "unmarked"], real)
        | dict.fromkeys(["corpus", "corpus_wrong"], written)
        # People labelled few errors and few hard claims.
        | dict.fromkeys(["marked", "wice", "expertqa", "factcheck"], scarce)
        | dict.fromkeys(["foreign", "foreign_wrong"], foreign)
    )


RECIPES = {
    "english": Recipe(
        "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33", 16, 0, 8e-4, seen(1.1, 1.1, 2.5, 0), 0.38
    ),
    "multilingual": Recipe(
        "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
        8,
        4,
        8e-4,
        seen(0.12, 0.1, 0.5, 0.8),
        0.04,
    ),
}


def drawn(rows, recipe, rng):
    for row in rows:
        share = LONG_SHARE if len(row["premise"]) >= LONG_FROM_LETTERS else 1
        yield from [row] * int(recipe.times.get(row["kind"], recipe.otherwise) * share + rng.random())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("examples", type=Path)
    parser.add_argument("adapter", type=Path)
    arguments = parser.parse_args()
    recipe, rng = RECIPES[arguments.recipe], random.Random(0)
    torch.manual_seed(0)
    network = Network(recipe.model, recipe.rank, recipe.from_layer)
    fit(network, list(drawn(read_lines(arguments.examples), recipe, rng)), recipe.rate, rng)
    network.save(arguments.adapter)


if __name__ == "__main__":
    main()
