"""URL Selector: choose the pages to open."""

from collections import Counter

from pydantic import Field

from citewell.domains import DomainFilter
from citewell.lists import in_turn
from citewell.reading.local import given_urls
from citewell.records import Part, Result, Run
from citewell.search.deduplicate import page_key
from citewell.search.providers import PROVIDERS
from citewell.search.searches import readable_rules
from citewell.stage import Context, Options, stage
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
    """Chooses the pages to open, from several sites and for every part of the question."""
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
    """The results that a cut keeps: the best of each part, of the web, of the folder and of each query."""
    parts = run.intent.parts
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


def _about(part: Part, parts: list[Part], results: list[Result]) -> list[Result]:
    """The results that name a part or were searched for it. Those on this part alone come first."""

    def names_it_alone(text: str) -> bool:
        return [each for each in parts if each.is_named_in(text)] == [part]

    def closeness(result: Result) -> int:
        heading = f"{result.title} {result.url}"
        mentions_it = part.is_named_in(f"{heading} {result.snippet}")
        return mentions_it + names_it_alone(heading) + any(map(names_it_alone, result.queries))

    return sorted(filter(closeness, results), key=closeness, reverse=True)
