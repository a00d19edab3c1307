"""The converted models against the logits of transformers 5 in float32."""

import numpy as np
import pytest

from citewell.models.local import LocalModels

# Long enough to reach the distances that DeBERTa puts in shared buckets.
LONG = (
    "The ferry leaves Norwick at dawn. "
    + "Gulls follow the boat across the bay while the crew coils ropes. " * 25
)
PAIRS = [
    (
        "How many people live in Berlin?",
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    ),
    ("A man eats pizza in Rome.", "A man is eating."),
    ("A man eats pizza in Rome.", "The man has never been to Italy."),
    (LONG, "The boat sails in the morning."),
]
REFERENCE = {
    "cross-encoder/ms-marco-MiniLM-L6-v2": [[8.61], [-2.27], [-4.49], [3.67]],
    # With Citewell's adapter added to its weights.
    "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33": [
        [-2.57, 3.53, -4.2, 0.9],
        [3.01, -2.72, -2.45, -7.39],
        [-2.11, 3.33, -3.18, -0.3],
        [3.24, -2.51, -3.37, -8.3],
    ],
    "cross-encoder/nli-MiniLM2-L6-H768": [
        [-1.56, -1.83, 3.42],
        [-3.67, 3.78, -0.6],
        [4.37, -3.84, -0.17],
        [0.78, 0.39, -1.39],
    ],
}


@pytest.mark.parametrize("name", REFERENCE, ids=["bert", "deberta", "roberta"])
async def test_a_converted_model_gives_the_reference_scores(make_context, model_home, require, name):
    context = make_context(local_models=True, home=model_home, reranker_model=name, verifier_model="off")
    local = context.runtime.get(LocalModels)
    local.load()
    model = require(local.reranker, local.why_missing("reranker"))
    np.testing.assert_allclose(await model.score(PAIRS), REFERENCE[name], atol=0.5)
