"""Fits a score's weights on the validation part: python -m training.calibrate english DATA_FOLDER"""

import argparse
import asyncio
import math
from pathlib import Path

import numpy as np

from benchmarks.claims import HARD, labelled_claims
from citewell.claims import scoring
from citewell.claims.evidence import Evidence
from citewell.claims.judge import consult, first_comparison
from citewell.models.local import LocalModels
from citewell.runtime import Runtime
from training.corpus import FOREIGN, held_out_claims


def english_sets(data):
    """Each with its share in the fit. The first one also sets the cut-offs."""
    claims = labelled_claims(data, "validation")
    return [
        ([claim for claim in claims if claim.kind not in HARD], 0.5),
        ([claim for claim in claims if claim.kind in HARD], 0.2),
        ([claim for claim in held_out_claims() if claim.kind != FOREIGN], 0.3),
    ]


def multilingual_sets(data):
    return [([claim for claim in held_out_claims() if claim.kind == FOREIGN], 1)]


# With the shares of faithful claims that may be unsupported, and not supported.
VERIFIERS = {"english": (english_sets, 0.025, 0.21), "multilingual": (multilingual_sets, 0.05, 0.3)}


async def signals_for(claims, is_english):
    async with Runtime() as runtime:
        models = runtime.get(LocalModels)
        models.load(show_progress=True, roles=("verifier",))
        model = models.verifier if is_english else await models.multilingual_verifier()
        signals = []
        for claim in claims:
            comparison, _ = first_comparison(claim.hypothesis, [Evidence(text) for text in claim.passages])
            signals.append(scoring.signals_of(*await consult(model, comparison)))
    # Coverage adds nothing to a trained model, and missing details nothing to new words. Those say little
    # between two languages.
    return np.array(signals) * scoring.Weights(1, 0, is_english, not is_english, 1)


def fit(signals, supported, shares):
    """Logistic regression by Newton's method."""
    weights, ridge = np.zeros(signals.shape[1]), 0.003
    for _ in range(20):
        p = 1 / (1 + np.exp(-signals @ weights))
        curvature = (signals.T * shares * p * (1 - p)) @ signals + ridge * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, signals.T @ (shares * (p - supported)) + ridge * weights)
    return weights


def balanced(claims, share):
    """The supported claims count as much as the unsupported."""
    supported = np.array([claim.supported for claim in claims])
    return share / 2 / np.where(supported, supported.sum(), (~supported).sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verifier", choices=VERIFIERS)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    sets_in, *shares_below = VERIFIERS[arguments.verifier]
    sets = sets_in(arguments.data)
    claims = [claim for own, _ in sets for claim in own]
    signals = asyncio.run(signals_for(claims, arguments.verifier == "english"))
    supported = np.array([claim.supported for claim in claims])
    weights = fit(signals, supported, np.concatenate([balanced(*each) for each in sets]))

    # Shift and stretch the score, so that those shares lie below its two cut-offs.
    faithful = [number for number, claim in enumerate(sets[0][0]) if claim.supported]
    lower, upper = np.quantile(signals[faithful] @ weights, shares_below)
    weights[-1] -= lower
    weights *= math.log(scoring.SUPPORTED_FROM / (1 - scoring.SUPPORTED_FROM)) / (upper - lower)
    print(scoring.Weights(*weights.round(2).tolist()))


if __name__ == "__main__":
    main()
