"""The docs' table of filters, from what each provider declares."""

from citewell.search.providers import PROVIDERS
from citewell.search.providers.base import Capabilities

_HEADINGS = (
    "Provider",
    "Domains",
    "Recency",
    "Date range",
    "Language",
    "Country",
    "Safe search",
    "Own index",
)
_DOMAINS = {"query": "`site:` in the query", "list": "as a list", None: "no"}


def filters_table() -> str:
    """Markdown, with a row for each provider."""
    rows = [_HEADINGS, ("---",) * len(_HEADINGS)]
    rows += [(f"`{name}`", *_cells(kind.capabilities)) for name, kind in PROVIDERS.items()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows).rstrip()


def _cells(takes: Capabilities) -> tuple[str, ...]:
    recency = f"{takes.recencies[0]} to {takes.recencies[-1]}" if takes.recencies else "no"
    lacks = dict.fromkeys(takes.undated_modes, " (no dates)")
    lacks |= dict.fromkeys(takes.worldwide_modes, " (no country)")
    modes = [mode + lacks.get(mode, "") for mode in takes.modes]
    return (
        _DOMAINS[takes.domains],
        "as a range" if takes.date_range and not takes.recencies else recency,
        *map(_extent, (takes.date_range, takes.languages, takes.countries)),
        "in its own indexes" if takes.unsafe_modes else _extent(takes.safe_search),
        ", ".join(modes) or "none",
    )


def _extent(taken: bool | tuple[str, ...]) -> str:
    if isinstance(taken, tuple):
        return f"{len(taken)} codes"
    return "yes" if taken else "no"
