"""Filter Engine: enforce the filters on the results, and report what became of each."""

from collections.abc import Callable, Sequence

from pydantic import Field

from citewell.dates import DATE_FIELDS, DateRange
from citewell.domains import DomainFilter
from citewell.languages import is_written_in
from citewell.records import FilterReport, Request, Result, Run
from citewell.search.deduplicate import numbered
from citewell.search.dispatch import ProviderReply
from citewell.search.providers.base import Search
from citewell.search.searches import guessed_domains, sites_for
from citewell.stage import Context, Options, stage
from citewell.urls import is_local

# True or False where the result shows whether it meets the filter, and None where it does not.
Check = Callable[[Result], bool | None]
_WAS_SENT: dict[str, Callable[[Search, Request], object]] = {
    "search_domain_filter": lambda sent, request: _domains_sent(sent, request),
    "search_recency_filter": lambda sent, request: sent.recency or sent.dates,
    "search_after_date_filter": lambda sent, request: sent.dates,
    "search_before_date_filter": lambda sent, request: sent.dates,
    "search_language_filter": lambda sent, request: sent.language,
    "country": lambda sent, request: sent.country,
    "safe_search": lambda sent, request: sent.safe_search,
    "search_mode": lambda sent, request: (
        sent.mode == request.search_mode or (sites_for(request.search_mode).allowlists and sent.allowed)
    ),
}


class FilterOptions(Options):
    shown = ("keep_undated",)

    keep_undated: bool = Field(
        True, description="Keep results that declare no date when dates are filtered. Most declare none."
    )


@stage("Filter Engine", FilterOptions, needs="results")
async def filter_results(run: Run, options: FilterOptions, context: Context) -> Run:
    """Removes results outside the domains, dates and languages that were asked for."""
    found = run.results
    domains = DomainFilter.effective(run.request, context.settings)
    checks = checks_for(run)
    if not options.keep_undated:
        checks |= {name: _strict(check) for name, check in checks.items() if name in DATE_FIELDS}

    def passes(result: Result) -> bool:
        return permitted(result, domains) and all(check(result) is not False for check in checks.values())

    values = asked_filters(run.request)
    filters = run.filters | {
        name: _report(values[name], run.filters.get(name), [check(result) for result in found])
        for name, check in checks.items()
    }
    results = _on_guessed_sites(list(filter(passes, found)), guessed_domains(run))
    mode, sites = filters.get("search_mode"), sites_for(run.request.search_mode)
    if mode and mode.applied != "provider" and sites.allowlists:
        on_sites = [result for result in results if sites.permits(result.url)]
        if on_sites:
            results, filters["search_mode"] = on_sites, mode.replace(applied="here")
    run = run.replace(results=numbered(results), images=numbered(filter(passes, run.images)), filters=filters)
    if found and not results:
        return run.warn(f"The filters removed all {len(found)} search results. Widen them to get some.")
    return run


def _strict(check: Check) -> Check:
    return lambda result: bool(check(result))


def _report(value: object, earlier: FilterReport | None, verdicts: list[bool | None]) -> FilterReport:
    report = earlier or FilterReport(value=value, applied="not_applied")
    removed, unknown = verdicts.count(False), verdicts.count(None)
    if earlier and (not verdicts or (earlier.applied != "not_applied" and not removed)):
        return report
    notes = [report.note]
    if removed:
        notes.append(f"Removed {removed} of {len(verdicts)} results.")
    if unknown:
        notes.append(f"Kept {unknown} of {len(verdicts)} results that could not be checked.")
    applied = "here" if unknown < len(verdicts) else "not_applied"
    return report.replace(applied=applied, note=" ".join(notes).strip())


def _on_guessed_sites(results: list[Result], guess: DomainFilter) -> list[Result]:
    """Apply the plan's guess of sites, except to computed facts and to a query that would have no result."""
    fitting = [result for result in results if guess.permits(result.url) and not is_local(result.url)]
    served = {query for result in fitting for query in result.queries or [""]}
    return [
        result
        for result in results
        if guess.permits(result.url)
        or result.snippet_is_evidence
        or not served.issuperset(result.queries or [""])
    ]


def checks_for(run: Run) -> dict[str, Check]:
    request = run.request
    domains = DomainFilter.asked_in(request)
    checks: dict[str, Check] = {
        "search_domain_filter": lambda result: None if is_local(result.url) else permitted(result, domains),
        "search_language_filter": lambda result: is_written_in(
            f"{result.title} {result.snippet}", request.search_language_filter
        ),
    }
    spans = (
        DateRange.of(run.today, request.search_recency_filter),
        DateRange(first=request.search_after_date_filter),
        DateRange(last=request.search_before_date_filter),
    )
    checks |= {name: _dated_within(span) for name, span in zip(DATE_FIELDS, spans, strict=True)}
    return {name: check for name, check in checks.items() if getattr(request, name)}


def permitted(result: Result, domains: DomainFilter) -> bool:
    """A picture may lie on any host that is not denied, since sites keep theirs elsewhere."""
    picture_passes = not result.image_url or DomainFilter(denied=domains.denied).permits(result.image_url)
    return picture_passes and domains.permits(result.url)


def _dated_within(dates: DateRange) -> Check:
    def check(result: Result) -> bool | None:
        day = result.published_date or result.last_updated
        return dates.permits(day) if day else None

    return check


def asked_filters(request: Request) -> dict[str, object]:
    values = request.model_dump(mode="json", include=set(_WAS_SENT))
    return {name: value for name, value in values.items() if value and value != "web"}


def report_filters(run: Run, replies: Sequence[ProviderReply]) -> dict[str, FilterReport]:
    """A filter counts as applied only if each provider behind the results took it and kept to it."""
    replies = [reply for reply in replies if reply.results] or replies
    return {
        name: _provider_report(name, value, run, replies)
        for name, value in asked_filters(run.request).items()
    }


def _provider_report(name: str, value: object, run: Run, replies: Sequence[ProviderReply]) -> FilterReport:
    if not replies:
        return FilterReport(value=value, applied="not_applied", note="No search was answered.")
    unsent = [reply for reply in replies if not _WAS_SENT[name](reply.sent, run.request)]
    if unsent:
        return FilterReport(value=value, applied="not_applied", note=f"Not taken by {_names(unsent)}.")
    if ignoring := [reply for reply in replies if not _kept_to(name, run, reply)]:
        return FilterReport(value=value, applied="not_applied", note=f"Ignored by {_names(ignoring)}.")
    widened = [reply for reply in replies if value == "hour" and reply.sent.recency != "hour"]
    note = f"Widened to a day for {_names(widened)}." if widened else ""
    return FilterReport(value=value, applied="provider", note=note)


def _kept_to(name: str, run: Run, reply: ProviderReply) -> bool:
    if name == "search_mode":
        sites = sites_for(run.request.search_mode) if reply.sent.mode == "web" else DomainFilter()
        return all(sites.permits(result.url) for result in reply.results)
    check = checks_for(run).get(name)
    return not check or all(check(result) is not False for result in reply.results)


def _domains_sent(sent: Search, request: Request) -> bool:
    asked = DomainFilter.asked_in(request)
    return bool(sent.allowed) if asked.allowlists else set(asked.denied) <= set(sent.denied)


def _names(replies: Sequence[ProviderReply]) -> str:
    return " and ".join(dict.fromkeys(reply.provider.name for reply in replies))
