"""Reranker: order the results by rules and by meaning, and keep the best."""

import asyncio
import math
import re

from pydantic import Field

from citewell.domains import DomainFilter
from citewell.models.relevance import Ranking, Relevance, relevance
from citewell.reading.web import Web
from citewell.records import Result, Run
from citewell.search.deduplicate import by_score, numbered, rank_score
from citewell.search.searches import readable_rules
from citewell.search.select import SelectOptions, leaders, pages_to_open
from citewell.stage import Context, Options, stage
from citewell.text import shorten, terms
from citewell.urls import host_of, parse_web_url, site_of

MEANING_WEIGHT = 2.0
# A cross-encoder's time grows with the text, and the first token of the answer waits for it.
_QUERY_CHARACTERS = 300
_TEXT_CHARACTERS = 280
# Log-odds are divided by this, so that two likely results still differ.
_SOFTENING = 4
# The first place at a provider is worth 1, the third 0.75 and the tenth 0.4.
WEIGHTS = {
    "provider_rank": 1.0,
    "query_words": 0.25,
    "official_site": 0.2,
    "documentation": 0.1,
    "preferred_domain": 1.0,
    "freshness": 0.4,
    "low_signal": -0.5,
    # For a question about these days, whatever may be current goes before all that is known not to be.
    "outdated": -4.0,
}
_HALF_LIFE_DAYS = 30
_CURRENT_DAYS = 60
_DOCUMENTATION = re.compile(
    r"^(?:docs?|developers?|learn|manual)\.|\.readthedocs\.io/|^[^/]+/(?:docs?|documentation|manual|reference)/"
)
_CODE_HOSTS = {"github.com", "gitlab.com", "codeberg.org"}
# Sites that hide their text behind a login, or hold little of their own.
_LOW_SIGNAL = {"pinterest", "quora", "facebook", "instagram", "tiktok", "scribd", "coursehero", "slideshare"}


class RerankOptions(Options):
    shown = ("ranking", "max_results")

    ranking: Ranking = Field(
        "local",
        description="What judges meaning after the rules: the local cross-encoder, the hosted reranker, "
        "wired embeddings, or nothing (`lexical`).",
    )
    max_results: int = Field(10, ge=1, le=100, description="Results to keep, unless the request says.")
    max_candidates: int = Field(12, ge=2, le=100, description="How many of the best results a model scores.")
    warm_connections: bool = Field(
        True, description="Connect to the best results' sites while ranking, so that reading starts sooner."
    )


@stage("Reranker", RerankOptions, needs="results", wires=("embeddings",))
async def rerank_results(run: Run, options: RerankOptions, context: Context) -> Run:
    """Orders the results by provider rank, rules and meaning, and keeps the best."""
    found = run.results
    limit = run.request.max_results or options.max_results
    results = by_score(map(_with_parts, found, rule_scores(run, found)))
    if options.warm_connections:
        domains = DomainFilter.effective(run.request, context.settings)
        likely = pages_to_open(run, _best(run, results, limit), SelectOptions(), domains)
        context.runtime.get(Web).warm(likely, domains)

    # Each result is judged against the query that found it, since a comparison's pages each serve one side.
    groups: dict[str, list[Result]] = {}
    for result in _best(run, results, options.max_candidates) if len(results) > 1 else []:
        groups.setdefault(next(iter(result.queries), run.intent.text), []).append(result)
    verdicts = await asyncio.gather(
        *(
            relevance(shorten(query, _QUERY_CHARACTERS), list(map(_text, group)), options.ranking, context)
            for query, group in groups.items()
        )
    )
    if any(verdict.scores for verdict in verdicts):
        for group, verdict in zip(groups.values(), verdicts, strict=True):
            odds = verdict.scores if verdict.log_odds and verdict.scores else [None] * len(group)
            for result, share, own in zip(group, _shares(verdict, len(group)), odds, strict=True):
                parts = result.score_parts | {"meaning": MEANING_WEIGHT * share}
                results[result.rank - 1] = _with_parts(result.replace(log_odds=own and round(own, 3)), parts)
    warnings = [verdict.warning for verdict in verdicts if verdict.warning]
    return run.replace(results=numbered(_best(run, by_score(results), limit))).warn(*warnings)


def _with_parts(result: Result, parts: dict[str, float]) -> Result:
    parts = {name: round(part, 3) for name, part in parts.items()}
    return result.replace(score_parts=parts, score=round(sum(parts.values()), 3))


def _best(run: Run, results: list[Result], count: int) -> list[Result]:
    """The first results, with room made for each part and each query."""
    if len(results) <= count:
        return results
    kept = set(list(dict.fromkeys(result.rank for result in [*leaders(run, results), *results]))[:count])
    return [result for result in results if result.rank in kept]


def _text(result: Result) -> str:
    return shorten(f"{result.title}. {result.snippet}", _TEXT_CHARACTERS)


def _shares(verdict: Relevance, count: int) -> list[float]:
    """Scores from 0 to 1. Results that the model could not judge get the middle."""
    return [(1 + math.tanh(odds / _SOFTENING / 2)) / 2 for odds in verdict.on_one_scale() or [0.0] * count]


def rule_scores(run: Run, results: list[Result]) -> list[dict[str, float]]:
    """The parts of each result's score that are not zero."""
    request = run.request
    queries = {query: set(terms(query)) for result in results for query in result.queries}
    question = set(terms(run.intent.text))
    words = question.union(*queries.values())
    preferred = readable_rules(request.preferred_domains)
    wanted = preferred + sum(DomainFilter.asked_in(request).allowlists, ())
    timely = request.search_recency_filter or run.intent.freshness != "any"
    scores = []
    for position, result in enumerate(results):
        text = set(terms(f"{result.title} {result.snippet}"))
        asked = [queries[query] for query in result.queries] or [question]
        site = site_of(result.url).partition(".")[0]
        unwanted = not _named(site, words) and not any(rule.matches(result.url) for rule in wanted)
        day = result.last_updated or result.published_date
        signals = {
            # The list interleaves the rankings of all queries.
            "provider_rank": rank_score(1 + position / max(len(queries), 1)),
            "query_words": max(len(each & text) / max(len(each), 1) for each in asked),
            "official_site": any(_named(owner, words) for owner in _owners(result.url)),
            "documentation": _is_documentation(result.url),
            "preferred_domain": any(rule.matches(result.url) for rule in preferred),
            "freshness": 0.5 ** (max((run.today - day).days, 0) / _HALF_LIFE_DAYS) if timely and day else 0,
            "low_signal": site in _LOW_SIGNAL and unwanted,
            "outdated": run.intent.freshness == "now"
            and day is not None
            and (run.today - day).days > _CURRENT_DAYS,
        }
        scores.append({name: WEIGHTS[name] * signal for name, signal in signals.items() if signal})
    return scores


def _named(name: str, words: set[str]) -> bool:
    pieces = terms(name)
    return bool(pieces) and words.issuperset(pieces)


def _owners(address: str) -> list[str]:
    """The names behind a page: its site's, or on a code host those of the account and the repository."""
    url, site = parse_web_url(address), site_of(address)
    if url is None:
        return []
    return url.pathname.split("/")[1:3] if site in _CODE_HOSTS else [site.partition(".")[0]]


def _is_documentation(address: str) -> bool:
    url = parse_web_url(address)
    if url is None:
        return False
    return site_of(address) in _CODE_HOSTS or bool(
        _DOCUMENTATION.search(f"{host_of(address)}{url.pathname}/")
    )
