"""Deduplicator: merge ranked lists into one result for each page, however its URL is spelled."""

import re
from collections.abc import Callable, Hashable, Iterable
from operator import itemgetter
from urllib.parse import parse_qsl, unquote

from citewell.domains import DomainFilter
from citewell.records import Result, Run
from citewell.stage import Context, Options, stage
from citewell.urls import host_of, parse_web_url, site_of

_TRACKING = re.compile(
    r"(?:utm|mtm)_\w+|pk_(?:campaign|source|medium|content|kwd|keyword)|(?:fb|g|d|ms|y|tw|tt)clid"
    r"|[gw]braid|mc_[ce]id|igshid|srsltid|mkt_tok|_hs(?:enc|mi)|_ga|_gl|ref_src|gad_source",
    re.IGNORECASE,
)
_MIRRORS = {"www", "m", "mobile", "amp"}
_AMP_CACHE = re.compile(r"https://(?:www\.google\.com/amp|[\w-]+\.cdn\.ampproject\.org/[cv])/(?:s/)?")
_AMP_PATH = re.compile(r"^/amp(?=/.)|[/.]amp(?=(?:\.html?)?$)")
_INDEX_PAGE = re.compile(r"/index\.(?:html?|php)$")
# Reciprocal rank fusion. The usual 60 would put any page that two queries found above each query's best.
_RANK_OFFSET = 5


@stage("Deduplicator", Options, needs="results")
async def deduplicate_results(run: Run, options: Options, context: Context) -> Run:
    """Merges results that are the same page: tracking links, mobile and AMP twins, and repeats."""
    results = [result.replace(url=_without_tracking(result.url)) for result in run.results]
    keys = {result.url: page_key(result.url) for result in results}
    domains = DomainFilter.effective(run.request, context.settings)
    plainest: dict[str, str] = {}
    for url in sorted(keys, key=lambda url: (not domains.permits(url), _mirror_marks(url))):
        plainest.setdefault(keys[url], url)
    results = [result.replace(url=plainest[keys[result.url]]) for result in results]
    return run.replace(results=fuse(results, lambda result: result.url))


def page_key(address: str) -> str:
    """Equal for two URLs of one page. It is no URL, and is never opened.

    >>> page_key("http://m.example.com/a/?utm_source=x") == page_key("https://www.example.com/a")
    True
    """
    address = _AMP_CACHE.sub("https://", _without_tracking(address), count=1)
    url = parse_web_url(address)
    if url is None:
        return address
    site = site_of(address)
    labels = [label for label in host_of(address).removesuffix(site).split(".") if label not in _MIRRORS]
    # Latin-1 keeps every byte apart, so that addresses in GBK or Shift JIS stay distinct.
    path = _INDEX_PAGE.sub("", unquote(url.pathname, "latin-1")).rstrip("/")
    # An article has a slug, a number or a section. In /someone/amp, "amp" is the page's own name.
    if re.search(r"[-\d]|./", article := _AMP_PATH.sub("", path)):
        path = article
    pairs = parse_qsl(url.search[1:], keep_blank_values=True, encoding="latin-1")
    query = [pair for pair in pairs if not _asks_for_amp(*pair)]
    if site == "youtu.be":
        site, path, query = "youtube.com", "/watch", [("v", path[1:])]
    elif (site, path) == ("youtube.com", "/watch"):
        query = [pair for pair in query if pair[0] == "v"]
    # Single-page sites route by the fragment.
    route = url.hash if url.hash.startswith(("#/", "#!")) else ""
    return f"{'.'.join(labels)}{site}:{url.port}{path}{sorted(query)}{route}"


def _asks_for_amp(name: str, value: str) -> bool:
    return name == "amp" or (name.lower() in ("output", "outputtype") and value == "amp")


def _without_tracking(address: str) -> str:
    url = parse_web_url(address)
    pairs = url.search[1:].split("&") if url else []
    kept = [pair for pair in pairs if not _TRACKING.fullmatch(pair.partition("=")[0])]
    if url is None or kept == pairs:
        return address
    url.search = "&".join(kept)
    return str(url.href)


def _mirror_marks(url: str) -> tuple[int, bool]:
    """A sort key that puts the desktop page, over https, before its other copies."""
    return len(re.findall(r"\b(?:amp|m|mobile|ampproject)\b", url)), not url.startswith("https:")


def rank_score(rank: float) -> float:
    """1 for the first place, falling slowly."""
    return (_RANK_OFFSET + 1) / (_RANK_OFFSET + rank)


def numbered(results: Iterable[Result]) -> list[Result]:
    return [result.replace(rank=rank) for rank, result in enumerate(results, 1)]


def by_score(results: Iterable[Result]) -> list[Result]:
    return numbered(sorted(results, key=lambda result: -result.score))


def fuse(results: Iterable[Result], key: Callable[[Result], Hashable]) -> list[Result]:
    """Merge results with the same key. Scores add up over queries and providers, but not within one list."""
    groups: dict[Hashable, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return by_score(map(_merged, groups.values()))


def _merged(copies: list[Result]) -> Result:
    copies = sorted(copies, key=lambda copy: -copy.score)
    best_of_list = {(copy.provider, *copy.queries): copy.score for copy in reversed(copies)}
    known = {
        name: next(filter(None, (getattr(copy, name) for copy in copies)), getattr(copies[0], name))
        for name in ("title", "snippet", "published_date", "last_updated", "image_url")
    }
    return copies[0].replace(
        score=round(sum(best_of_list.values()), 4),
        queries=list(dict.fromkeys(query for copy in copies for query in copy.queries)),
        matches=dict(sorted((pair for copy in copies for pair in copy.matches.items()), key=itemgetter(1))),
        **known,
    )
