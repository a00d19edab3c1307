"""Fits the score's weights and cut-offs on the validation part: python -m training.calibrate DATA_FOLDER"""

import asyncio
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.claims import HARD, labelled_claims
from citewell.claims import scoring
from citewell.claims.compare import compare
from citewell.claims.evidence import Evidence
from citewell.claims.judge import consult
from citewell.models.local import LocalModels
from citewell.runtime import Runtime

# The shares of faithful claims in real answers that may be unsupported, and not supported.
FALSE_ALARMS, NOT_CONFIRMED = 0.025, 0.18


async def signals_for(claims):
    async with Runtime() as runtime:
        models = runtime.get(LocalModels)
        models.load(show_progress=True, roles=("verifier",))
        signals = []
        for claim in claims:
            comparison = compare(claim.hypothesis, [Evidence(text) for text in claim.passages])
            signals.append(scoring.signals_of(*await consult(models.verifier, comparison)))
        return np.array(signals)


def fit(signals, supported, shares):
    """Logistic regression by Newton's method."""
    weights, ridge = np.zeros(signals.shape[1]), 0.003
    for _ in range(20):
        p = 1 / (1 + np.exp(-signals @ weights))
        curvature = (signals.T * shares * p * (1 - p)) @ signals + ridge * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, signals.T @ (shares * (p - supported)) + ridge * weights)
    return weights


def main():
    claims = labelled_claims(Path(sys.argv[1]), "validation")
    signals = asyncio.run(signals_for(claims))
    supported = np.array([claim.supported for claim in claims])
    is_hard = np.array([claim.kind in HARD for claim in claims])
    # The supported count as much as the unsupported, and real claims twice as much as hard ones.
    sizes = Counter(zip(is_hard, supported, strict=True))
    weights = fit(
        signals,
        supported,
        np.array([(2 - hard) / 6 / sizes[hard, good] for hard, good in zip(is_hard, supported, strict=True)]),
    )
    faithful = signals[supported & ~is_hard]
    weights[-1] -= np.quantile(faithful @ weights, FALSE_ALARMS)
    print(scoring.Weights(*weights.round(2).tolist()))
    print(f"SUPPORTED_FROM = {1 / (1 + np.exp(-np.quantile(faithful @ weights, NOT_CONFIRMED))):.2f}")


if __name__ == "__main__":
    main()
