"""The intent, which is the one reading of the question that later stages use, and a plan by rules."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile

from citewell.question import vocabulary as known
from citewell.question.documents import whole_of
from citewell.question.fields import MAX_QUERIES
from citewell.question.parts import parts_of
from citewell.question.wording import (
    QUERY_CHARACTERS,
    as_query,
    names,
    search_text,
    subject,
    words,
    written_words,
)
from citewell.reading.local import given_urls
from citewell.records import Freshness, Part, Plan, Run
from citewell.text import terms

_NAME_WORDS = 3
_TIMELY = re.compile(
    r"(?P<now>\b(?:today|tonight|yesterday|(?:this|last|past) (?:week|weekend|month))\b|今天|昨天|本周|这周)"
    r"|\b(?:latest|newest|recent(?:ly)?|current(?:ly)?|right now|now(?=\W*$)|this year|news)\b"
    r"|\bwho won\b(?!.*\d)|最新|最近|目前|今年",
    re.IGNORECASE,
)
_YEARS = re.compile(r"\b((?:1\d|20)\d\d)(?:(?: ?[-–] ?| (?:to|through|until|and) )((?:1\d|20)\d\d))?\b")
_ASKS_FOR_A_THING = frozenset(
    ["who", "whom", "whose", "which", "what", "when", "where", "谁", "哪个", "什么"]
)
# "Who are…", "What does it mean for…", "What can I do…"
_OPEN_VERBS = frozenset(["are", "were", "does", "do", "can", "should", "have"])
_AMOUNTS = frozenset(["many", "much", "old", "long", "often", "big", "tall", "high", "far"])


def understand(run: Run) -> Run:
    """Derive `run.intent` again from the question and the plan, which any node may have changed."""
    request, before = run.request, run.intent
    text, documents = _shortened(search_text(run.question)), given_urls(run)
    plan = run.plan or plan_by_rules(run)
    labels = [label for label in plan.parts if terms(label)]
    has_nothing_to_find = documents and not subject(run.question) and not request.more_queries
    skips_search = before.needs == "search" and (request.disable_search or has_nothing_to_find)
    whole = whole_of(run.question, documents)
    intent = before.replace(
        text=text,
        queries=list(dict.fromkeys([text, *plan.queries])),
        parts=[_part(label, labels, plan.queries, text) for label in labels],
        needs="documents" if skips_search else before.needs,
        freshness=_freshness(run),
        years=_years(text),
        kind="open" if labels or whole or not _may_be_one_fact(run.question) else "fact",
        documents=documents,
        whole=whole,
    )
    return run.replace(intent=intent)


def plan_by_rules(run: Run, most: int = MAX_QUERIES) -> Plan:
    """The caller's own queries, or else one for the whole question and one for each of its parts."""
    text = search_text(run.question)
    if run.request.more_queries:
        return Plan(
            queries=distinct(as_query(search_text(each)) for each in [text, *run.request.more_queries])
        )
    parts = parts_of(text)[:MAX_QUERIES]
    queries = [as_query(part.queries[0]) for part in parts]
    # The whole question finds the pages that cover every part, but yields its place to the parts.
    if len(queries) < MAX_QUERIES and len(queries) != most:
        queries.insert(0, as_query(text))
    return Plan(queries=distinct(queries)[:most], parts=[part.label for part in parts])


def distinct(queries: Iterable[str]) -> list[str]:
    """The queries without repeats that differ only in case or in a closing mark."""
    first: dict[str, str] = {}
    for query in filter(None, queries):
        first.setdefault(query.casefold().strip("?？.。 "), query)
    return list(first.values())


def asks_about_the_present(question: str) -> bool:
    return bool(_TIMELY.search(question))


def _freshness(run: Run) -> Freshness:
    cues = list(_TIMELY.finditer(run.question))
    if any(cue["now"] for cue in cues):
        return "now"
    return "recent" if cues or run.request.search_mode == "news" or (run.plan and run.plan.recency) else "any"


def _years(question: str) -> list[int]:
    spans = _YEARS.findall(question)
    return sorted({year for first, last in spans for year in range(int(first), int(last or first) + 1)})


def _may_be_one_fact(question: str) -> bool:
    """Whether it asks once, for one thing. Evidence Ranker then checks that a passage settles it."""
    said = words(question)
    pairs = list(pairwise([*said, ""]))
    word, after = next((pair for pair in pairs if pair[0] in known.QUESTION), ("", ""))
    if not word:
        return any(asks in question for asks in ("哪", "几", "多少"))
    asks_for_a_thing = (word in _ASKS_FOR_A_THING and after not in _OPEN_VERBS) or after in _AMOUNTS
    # "What is Firecrawl?" and "Who was Ada Lovelace?" ask for all that is known.
    only_names_it = word in ("what", "who") and after in ("is", "was") and len(said) <= 4
    # "What happened to…", "What's going on with…"
    asks_for_events = word == "what" and after.endswith(("ed", "ing"))
    asks_again = any(first == "and" and second in known.QUESTION for first, second in pairs)
    asks_for_more = only_names_it or asks_for_events or asks_again or known.SUMMARY.intersection(said)
    return asks_for_a_thing and not (asks_for_more or _is_plural(question))


def _is_plural(question: str) -> bool:
    """As in "Which actors play…" and "What new drinks…"."""
    first, *rest = written_words(question)
    noun = set(list(takewhile(terms, rest))[:2]) - known.AUXILIARY
    return first.lower() in ("which", "what") and any(re.fullmatch("[a-z-]*[^su]s", word) for word in noun)


def _shortened(text: str) -> str:
    """A long question is mostly pasted text, with what is asked at one end."""
    half = QUERY_CHARACTERS // 2
    return text if len(text) <= QUERY_CHARACTERS else f"{text[:half]} {text[-half:]}"


def _part(label: str, labels: list[str], planned: list[str], question: str) -> Part:
    """A part with its wordings for the ranker: each planned query that names it alone, then its label."""
    own, is_name = set(terms(label)), len(label.split()) <= _NAME_WORDS
    queries = []
    for query in planned:
        said = set(terms(query))
        if said != own and [other for other in labels if said.issuperset(terms(other))] == [label]:
            # "Compare A and B for C" is searched without C, lest only pages on C come back.
            said.update(terms(" ".join(labels)))
            left_out = [name for name in names(question) if is_name and not said.issuperset(terms(name))]
            queries.append(" ".join([query, *left_out]))
    return Part(
        label=label, queries=[*queries, f"What is {label}?" if is_name and label.isascii() else label]
    )
