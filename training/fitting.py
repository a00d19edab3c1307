"""Fits a network to its examples' labels, and to the words that are wrong where those are known."""

import numpy as np
import torch
from torch.nn import functional

from training.network import DEVICE
from training.rows import LABELS

BATCH_SIZE = 16
# Of the loss on the wrong words, beside that on the label.
WORD_WEIGHT = 2


def batched(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def padded(lists, filler):
    length = -(-max(map(len, lists)) // 16) * 16
    return torch.tensor([one + [filler] * (length - len(one)) for one in lists], device=DEVICE)


def wrong_tokens(row, tokens):
    """1 for a token of the claim that is unsupported, 0 for its others, and -1 for all else."""
    before = len(row["hypothesis"]) - row["claim_length"]
    return [
        int(any(start < last - before <= end for start, end in row["wrong"]))
        if text == 1 and last > before and row["wrong"] is not None
        else -1
        for text, (_, last) in zip(tokens.sequence_ids, tokens.offsets, strict=True)
    ]


def loss_of(network, batch):
    logits, words = network(padded([tokens.ids for _, tokens in batch], 0))
    # Any of an example's labels will do, where the source may be silent or may differ.
    allowed = torch.tensor([[n in row["labels"] for n in range(len(LABELS))] for row, _ in batch])
    loss = -logits.log_softmax(-1).masked_fill(~allowed.to(DEVICE), -1e4).logsumexp(-1).mean()
    wrong = padded([wrong_tokens(*pair) for pair in batch], -1)
    known = wrong >= 0
    by_token = functional.binary_cross_entropy_with_logits(
        words[known], wrong[known].float(), reduction="sum"
    )
    return loss + WORD_WEIGHT * by_token / known.sum().clamp(min=1)


def fit(network, rows, rate, rng):
    encoded = network.tokenizer.encode_batch([(row["premise"], row["hypothesis"]) for row in rows])
    pools = batched(rng.sample(list(zip(rows, encoded, strict=True)), len(rows)), BATCH_SIZE * 8)
    # Batches of like length need little padding.
    pools = [batched(sorted(pool, key=lambda pair: len(pair[1])), BATCH_SIZE) for pool in pools]
    steps = [batch for pool in pools for batch in rng.sample(pool, len(pool))]
    weights = list(network.adapter.values())
    optimizer = torch.optim.AdamW(weights, rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / len(steps) * 20, 1 - step / len(steps))
    )
    losses = []
    for number, batch in enumerate(steps):
        loss = loss_of(network, batch)
        loss.backward()
        losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if number % 100 == 0:
            print(f"Step {number} of {len(steps)}: loss {np.mean(losses[-100:]):.3f}", flush=True)
