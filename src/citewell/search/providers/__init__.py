"""The search providers, and which of them the operator turned on."""

from collections.abc import Sequence
from importlib.metadata import entry_points

from citewell.errors import BadRequest, BadSetup
from citewell.records import SearchScope
from citewell.runtime import Runtime
from citewell.search.providers.base import Capabilities, Provider, ProviderFailed, Search
from citewell.search.providers.brave import Brave
from citewell.search.providers.duckduckgo import DuckDuckGo
from citewell.search.providers.exa import Exa
from citewell.search.providers.folder import Folder
from citewell.search.providers.searxng import Searxng
from citewell.search.providers.serper import Serper
from citewell.search.providers.service import ApiRequest, HttpProvider
from citewell.search.providers.tavily import Tavily
from citewell.search.providers.wolfram import Wolfram
from citewell.settings import Settings

# What a plug-in builds on.
__all__ = ["ApiRequest", "Capabilities", "HttpProvider", "Provider", "ProviderFailed", "Search"]

PROVIDERS: dict[str, type[Provider]] = {
    kind.name: kind for kind in (Searxng, Brave, Serper, Exa, Tavily, DuckDuckGo, Folder, Wolfram)
}
# A plug-in is loaded only once CITEWELL_PROVIDERS names it.
_PLUG_INS = {point.name.lower(): point for point in entry_points(group="citewell.providers")}
PROVIDER_NAMES = list(PROVIDERS | _PLUG_INS)


def enabled_providers(settings: Settings) -> list[type[Provider]]:
    """The providers that are turned on. No other is ever asked."""
    return [_listed(name, settings) for name in settings.provider_names]


def chosen_providers(names: Sequence[str], scope: SearchScope, runtime: Runtime) -> list[type[Provider]]:
    """The enabled providers within `scope` that a node names, in its order. With no name, all of them."""
    enabled = {kind.name: kind for kind in enabled_providers(runtime.operators.settings)}
    names = [name for name in dict.fromkeys(names) if name != "auto"]
    for name in names:
        if name not in enabled:
            raise BadSetup(
                f"Search Provider, field providers: {name} is not turned on. Choose auto or one of "
                f"{', '.join(enabled)}, or configure {name} and add it to CITEWELL_PROVIDERS."
            )
    chosen = [enabled[name] for name in names or enabled]
    if Folder in chosen and runtime.settings.folder is None:
        chosen.remove(Folder)
        if scope == "documents" or not chosen:
            raise BadRequest("The documents that this flow searches are not shared with visitors.")
    if scope == "both":
        return chosen
    if within := [kind for kind in chosen if (kind is Folder) == (scope == "documents")]:
        return within
    lacking = "CITEWELL_FOLDER and provider folder" if scope == "documents" else "a web provider"
    raise BadRequest(f"search_scope {scope} needs {lacking}, which this flow lacks. Leave search_scope out.")


def _listed(name: str, settings: Settings) -> type[Provider]:
    if name not in PROVIDER_NAMES:
        raise BadSetup(f"CITEWELL_PROVIDERS: there is no provider {name!r}. Use {', '.join(PROVIDER_NAMES)}.")
    kind = PROVIDERS.get(name) or _plug_in(name)
    if kind.setting and not kind.setting_in(settings):
        raise BadSetup(f"CITEWELL_PROVIDERS names {name}, which needs {kind.variable()}.")
    return kind


def _plug_in(name: str) -> type[Provider]:
    point = _PLUG_INS[name]
    try:
        kind = point.load()
    except (ImportError, AttributeError) as error:
        raise BadSetup(f"The provider {point.value} cannot be loaded: {error}.") from None
    if not (isinstance(kind, type) and issubclass(kind, Provider) and getattr(kind, "name", "") == name):
        raise BadSetup(f"The provider {point.value} must be a subclass of Provider whose name is {name!r}.")
    return kind
