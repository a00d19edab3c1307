"""URL Selector: choose the pages to open."""

from collections import Counter

from pydantic import Field

from citewell.domains import DomainFilter
from citewell.lists import in_turn
from citewell.reading.local import given_urls
from citewell.records import Result, Run
from citewell.search.deduplicate import page_key
from citewell.search.providers import PROVIDERS
from citewell.search.searches import readable_rules
from citewell.stage import Context, Options, stage
from citewell.text import terms
from citewell.urls import UPLOAD_PREFIX, is_local, site_of

_PAGES_PER_PART = 2
# Where both the web and the folder have results, neither pushes out the other's best.
_KEPT_OF_EACH = 2


class SelectOptions(Options):
    shown = ("max_pages", "pages_per_site")

    max_pages: int = Field(
        8,
        ge=1,
        le=100,
        description="Results to open. The question's URLs and further folder results are read too.",
    )
    pages_per_site: int = Field(
        3, ge=1, le=30, description="Pages from one site before the other sites get their turn."
    )


@stage("URL Selector", SelectOptions, needs="results")
async def select_urls(run: Run, options: SelectOptions, context: Context) -> Run:
    """Choose the pages to open, from several sites and for every part of the question."""
    domains = DomainFilter.effective(run.request, context.settings)
    return run.replace(urls=pages_to_open(run, run.results, options, domains))


def pages_to_open(
    run: Run, results: list[Result], options: SelectOptions, domains: DomainFilter
) -> list[str]:
    """The question's own URLs, then pages for each part, then the rest. The reader favours the first."""
    links = [url for url in given_urls(run) if not url.startswith(UPLOAD_PREFIX)]
    given = set(map(page_key, links))
    results = [
        result
        for result in results
        if _has_page(result) and domains.permits(result.url) and page_key(result.url) not in given
    ]
    preferred = readable_rules(run.request.preferred_domains)
    chosen = dict.fromkeys(result.url for result in leaders(run, results, _PAGES_PER_PART))
    taken = Counter(map(site_of, chosen))
    for result in results:
        site = site_of(result.url)
        is_exempt = is_local(result.url) or any(rule.matches(result.url) for rule in preferred)
        if (is_exempt or taken[site] < options.pages_per_site) and result.url not in chosen:
            chosen[result.url] = None
            taken[site] += 1
    # More pages from the same sites are better than too few.
    ordered = list(dict.fromkeys([*chosen, *(result.url for result in results)]))
    most = options.max_pages
    return [*links, *ordered[:most], *filter(is_local, ordered[most:])]


def _has_page(result: Result) -> bool:
    """A computed fact is whole in its snippet."""
    return result.provider not in PROVIDERS or PROVIDERS[result.provider].scope != "facts"


def leaders(run: Run, results: list[Result], depth: int = 1) -> list[Result]:
    """The best results of each part, of the web and of the folder, taking turns, and then of each query."""
    parts = [part.label for part in run.intent.parts]
    groups = [_about(part, parts, results)[:depth] for part in parts]
    origins: dict[bool, list[Result]] = {}
    for result in results:
        origins.setdefault(is_local(result.url), []).append(result)
    if len(origins) > 1:
        groups += [own[:_KEPT_OF_EACH] for own in origins.values()]
    chosen = {result.url: result for result in in_turn(groups)}
    for query in dict.fromkeys(query for result in results for query in result.queries):
        if not any(query in result.queries for result in chosen.values()):
            best = next(result for result in results if query in result.queries)
            chosen[best.url] = best
    return list(chosen.values())


def _about(part: str, parts: list[str], results: list[Result]) -> list[Result]:
    """Results on this part alone come before those that mention it among the others."""
    others = [set(terms(other)) for other in parts if other != part]
    own = set(terms(part)).difference(*others) or set(terms(part))
    foreign = set().union(*others) - set(terms(part))

    def closeness(result: Result) -> int:
        heading = set(terms(f"{result.title} {result.url}"))
        named = 2 * len(own & heading) >= len(own)
        mentioned = 2 * len(own & set(terms(result.snippet))) >= len(own)
        searched = any(own <= (asked := set(terms(q))) and not foreign & asked for q in result.queries)
        return (2 if named and not foreign & heading else named or mentioned) + searched

    scored = [(closeness(result), result) for result in results] if own else []
    return [result for score, result in sorted(scored, key=lambda pair: -pair[0]) if score]
