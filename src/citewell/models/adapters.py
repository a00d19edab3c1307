"""Citewell's own training of the default verifiers: low-rank terms, added to their weights at conversion.

An adapter names the weights that it was trained on, so it serves a copy in a folder too, and no other model.
"""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from citewell.models.store import ADAPTERS

# Fine-tuning changes this tensor, so it tells apart models of one shape.
_TELLING = "pooler.dense.bias"

Weights = dict[str, NDArray[Any]]


def fingerprint(weights: Weights) -> str:
    return hashlib.sha256(np.asarray(weights.get(_TELLING, []), "<f4").tobytes()).hexdigest()


def adapt(weights: Weights, config: dict[str, Any]) -> None:
    """Add the adapter that was trained on these weights, if there is one. It brings its own labels."""
    for path in ADAPTERS:
        with safe_open(path, "numpy") as file:
            about = file.metadata()
        if about["base"] == fingerprint(weights):
            adapter = {name: tensor.astype(np.float32) for name, tensor in load_file(path).items()}
            for layer in [name.removesuffix(".up") for name in adapter if name.endswith(".up")]:
                change = adapter.pop(f"{layer}.up") @ adapter.pop(f"{layer}.down")
                weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + change
            weights |= adapter
            config["id2label"] = {
                str(number): name for number, name in enumerate(json.loads(about["labels"]))
            }
