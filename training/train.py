"""Trains the verifier's adapter: python -m training.train EXAMPLES.jsonl ADAPTER.safetensors"""

import argparse
import random
from itertools import cycle, islice
from pathlib import Path
from statistics import mean

import torch

from training.example import LABELS
from training.labelled import read_lines
from training.network import DEVICE, Network

MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
RANK, FROM_LAYER = 8, 4
# On a CPU, padding a larger batch costs more than it saves.
BATCH, BATCHES_A_STEP = 2, 8
# How many examples of each kind are drawn. People labelled few claims, so those are seen more than once.
MIXTURE = {
    "recent": 2000, "unmarked": 1700, "marked": 800, "wice": 252, "factcheck": 532, "expertqa": 222,
    "withheld": 500, "misplaced_name": 350, "spliced": 250, "added_clause": 200, "opposite": 250,
    "misplaced_number": 220, "changed_number": 70, "changed_unit": 100, "foreign_name": 70, "negated": 130,
    "denied": 50, "form": 300, "attributed": 150, "unrelated": 80, "copy": 120,
    "attributes": 750, "roles": 450, "myths": 400, "gaps": 450, "commands": 120,
}  # fmt: skip


# A short second pass, at a lower rate, adds two kinds and revises the rest.
SECOND_MIXTURE = {kind: count // 12 for kind, count in MIXTURE.items()} | {
    "near_copies": 400,
    "gaps_among_claims": 130,
}
PASSES = [(MIXTURE, 8e-4), (SECOND_MIXTURE, 4e-4)]


def draw(rows, mixture, rng):
    wanted = [row for row in rows if row["kind"] in mixture]
    shuffled = rng.sample(wanted, len(wanted))
    return [
        row
        for kind, count in mixture.items()
        for row in islice(cycle(row for row in shuffled if row["kind"] == kind), count)
    ]


def batched(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def batches_of_like_length(encoded, rng):
    pools = batched(rng.sample(range(len(encoded)), len(encoded)), BATCH * 8)
    batches = [some for pool in pools for some in batched(sorted(pool, key=lambda n: len(encoded[n])), BATCH)]
    return rng.sample(batches, len(batches))


def fit(network, rows, rate, rng):
    weights = [weight.requires_grad_() for weight in network.adapter.values()]
    pairs = [(row["premise"], row["hypothesis"]) for row in rows]
    encoded = [tokens.ids for tokens in network.tokenizer.encode_batch_fast(pairs)]
    allowed = torch.tensor([[n in row["labels"] for n in range(len(LABELS))] for row in rows], device=DEVICE)
    steps = batched(batches_of_like_length(encoded, rng), BATCHES_A_STEP)
    optimizer = torch.optim.AdamW(weights, rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / len(steps) * 20, 1 - step / len(steps))
    )
    losses = []
    for number, step in enumerate(steps):
        for batch in step:
            predicted = network([encoded[n] for n in batch])
            # Any of an example's labels will do, where the source may be silent or may differ.
            loss = -predicted.masked_fill(~allowed[batch], -1e4).logsumexp(-1).mean()
            (loss / len(step)).backward()
            losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if number % 50 == 0:
            print(f"Step {number} of {len(steps)}: loss {mean(losses[-400:]):.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--resume", action="store_true", help="The adapter's file holds the first pass.")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    network = Network(MODEL)
    network.add_terms(RANK, FROM_LAYER)
    for number, (mixture, rate) in list(enumerate(PASSES))[arguments.resume :]:
        if number:
            network.load(arguments.adapter)
        rng = random.Random(number)
        fit(network, draw(read_lines(arguments.examples), mixture, rng), rate, rng)
        network.save(arguments.adapter)


if __name__ == "__main__":
    main()
