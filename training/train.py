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
RARE, FINISHING_EXAMPLES = ("myths", "near_copies", "equivalents"), 1500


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


def trained(recipe, rows, run):
    """Runs start alike, so that they can be averaged, and differ in the examples that they draw."""
    torch.manual_seed(0)
    network, rng = Network(recipe.model, recipe.rank, recipe.from_layer), random.Random(run)
    fit(network, list(drawn(rows, recipe, rng)), recipe.rate, rng)
    return network


def averaged(adapters):
    """The mean of the changes that they make. One run depends much on the order of its examples."""
    mean = {key: torch.stack([one[key].detach() for one in adapters]).mean(0) for key in adapters[0]}
    for layer in [key.removesuffix(".up") for key in mean if key.endswith(".up")]:
        ups, downs = ([one[f"{layer}.{part}"].detach() for one in adapters] for part in ("up", "down"))
        left, sizes, right = torch.linalg.svd(torch.cat(ups, 1) @ torch.cat(downs) / len(adapters), False)
        rank = 2 * len(downs[0])
        mean[f"{layer}.up"] = (left[:, :rank] * sizes[:rank]).contiguous()
        mean[f"{layer}.down"] = right[:rank].contiguous()
    # Only a run's own states suit its finder of wrong words.
    return mean | {"words": torch.zeros_like(mean["words"])}


def finish(network, recipe, rows):
    """Averaging blurs the rare kinds, so they are seen again, gently and among others."""
    rng = random.Random(0)
    rare, others = ([row for row in rows if (row["kind"] in RARE) == wanted] for wanted in (True, False))
    examples = rng.sample(rare, FINISHING_EXAMPLES)
    examples += rng.sample(list(drawn(others, recipe, rng)), FINISHING_EXAMPLES)
    before = network.adapter
    network.adapter = {key: weight.clone().requires_grad_() for key, weight in before.items()}
    fit(network, examples, recipe.rate / 5, rng)
    # The whole change would undo much of what averaging gains on real answers.
    network.adapter = {key: (weight + network.adapter[key].detach()) / 2 for key, weight in before.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("examples", type=Path)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--runs", type=int, default=1, help="how many to average")
    arguments = parser.parse_args()
    recipe, rows = RECIPES[arguments.recipe], read_lines(arguments.examples)
    network = trained(recipe, rows, 0)
    if others := [trained(recipe, rows, run).adapter for run in range(1, arguments.runs)]:
        network.adapter = averaged([network.adapter, *others])
        finish(network, recipe, rows)
    network.save(arguments.adapter)


if __name__ == "__main__":
    main()
