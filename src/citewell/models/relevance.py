"""How well texts answer a query, by whichever model the user chose."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np

from citewell.errors import BadSetup
from citewell.languages import UNKNOWN, detect_language
from citewell.log import log_failure
from citewell.models.litellm_loader import import_litellm
from citewell.models.local import LocalModels
from citewell.settings import Settings
from citewell.stage import Context, Embeddings

Ranking = Literal["local", "hosted", "embeddings", "lexical"]

REMOTE_SECONDS = 8
_SAMPLE_CHARACTERS = 400
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff]{3}")
# About the standard deviation of a cross-encoder's log-odds over a shortlist.
_USUAL_SPREAD = 4.0
# Below zero a cross-encoder sees no answer and its order rests on chance words, so it counts this much.
_DOUBT = 0.4


@dataclass(frozen=True)
class Relevance:
    """A score for each text, higher for better. None means that the lexical order stands."""

    scores: list[float] | None = None
    warning: str | None = None
    # True for a cross-encoder's log-odds, which mean the same from one query to the next. Other scores
    # only order the texts.
    log_odds: bool = False

    def on_one_scale(self) -> list[float]:
        """Log-odds, or other scores stretched to a like spread, so that one weight suits every model."""
        scores = np.array(self.scores or [])
        if scores.size and not self.log_odds:
            scores = (scores - scores.mean()) / (scores.std() or 1) * _USUAL_SPREAD
        else:
            scores = np.maximum(scores, scores * _DOUBT)
        return [float(score) for score in scores]


async def relevance(query: str, texts: Sequence[str], ranking: Ranking, context: Context) -> Relevance:
    if ranking == "lexical" or not texts or (context.is_trial and ranking != "local"):
        return Relevance()
    if ranking == "local":
        return await _local(query, texts, context)
    if ranking == "hosted":
        if not context.settings.hosted_reranker:
            raise BadSetup(
                "Ranking is `hosted`, but no reranker is set. "
                "Set CITEWELL_HOSTED_RERANKER, for example to cohere/rerank-v3.5."
            )
        litellm = await import_litellm()  # Seconds the first time, which the reranker is not to blame for.
        name, scoring = context.settings.hosted_reranker, _hosted(litellm, query, texts, context.settings)
    else:
        if context.embeddings is None:
            raise BadSetup("Ranking is `embeddings`, but none are wired. Connect an embedding model.")
        name, scoring = "The embedding model", _similarities(query, texts, context.embeddings)
    try:
        async with asyncio.timeout(REMOTE_SECONDS):
            scores = await scoring
        if len(scores) != len(texts) or not np.isfinite(scores).all():
            raise ValueError
    except Exception as error:
        # The error's own text is left out: it may quote a vendor's key that the settings do not know.
        status = getattr(error, "status_code", None)
        cause = f"HTTP {status}" if isinstance(status, int) else type(error).__name__
        log_failure(warning := f"{name} gave no scores ({cause}), so ranking used word matching.")
        return Relevance(warning=warning)
    return Relevance(scores)


async def _local(query: str, texts: Sequence[str], context: Context) -> Relevance:
    models = context.runtime.get(LocalModels)
    if (reranker := models.reranker) is None:
        return Relevance(warning=models.why_missing("reranker"))
    known = [reranker.multilingual or _may_be_english(text) for text in texts]
    if sum(known) <= len(texts) / 2 or not (reranker.multilingual or detect_language(query) == "en"):
        return Relevance()
    logits = await reranker.score([(query, text) for text in compress(texts, known)])
    # A model with two labels has "relevant" last.
    odds = logits[:, -1] - (logits[:, 0] if logits.shape[1] > 1 else 0)
    # Among English texts, one in another language gets the middle score: neither helped nor harmed.
    scores = np.full(len(texts), np.median(odds))
    scores[known] = odds
    return Relevance(scores.tolist(), log_odds=True)


def _may_be_english(text: str) -> bool:
    """Code and tables have no language to detect."""
    language = detect_language(text[:_SAMPLE_CHARACTERS])
    return language == "en" or (language == UNKNOWN and not _OTHER_SCRIPT.search(text))


async def _hosted(litellm: Any, query: str, texts: Sequence[str], settings: Settings) -> list[float]:
    reply = await litellm.arerank(
        model=settings.hosted_reranker,
        query=query,
        documents=list(texts),
        top_n=len(texts),
        api_base=settings.endpoints.get("reranker"),
    )
    scores = {row["index"]: float(row["relevance_score"]) for row in reply.results}
    return [scores[place] for place in range(len(texts))]


async def _similarities(query: str, texts: Sequence[str], embeddings: Embeddings) -> list[float]:
    asked, found = await asyncio.gather(
        embeddings.aembed_query(query), embeddings.aembed_documents(list(texts))
    )
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(asked)
    return [float(cosine) for cosine in np.dot(found, asked) / np.maximum(lengths, 1e-12)]
