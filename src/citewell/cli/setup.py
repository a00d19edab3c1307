"""`citewell setup`."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import httpx
import typer

from citewell.cli.doctor import try_chat_model
from citewell.cli.env_file import update_dotenv
from citewell.cli.terminal import plain
from citewell.errors import BadRequest, BadSetup, CitewellError
from citewell.models.configured import ConfiguredChat
from citewell.models.ollama import DEFAULT_URL
from citewell.models.openai_server import LLAMA_CPP, LM_STUDIO, OLLAMA, VLLM
from citewell.runtime import Runtime
from citewell.search.providers import enabled_providers
from citewell.search.providers.probe import probe_providers
from citewell.settings import Settings, dotenv

# Where Ollama, LM Studio, llama.cpp and SearXNG listen unless they are told otherwise.
USUAL_ADDRESSES = (DEFAULT_URL, "http://127.0.0.1:1234", "http://127.0.0.1:8080", "http://127.0.0.1:8888")
_SERVERS = {OLLAMA: "Ollama", LM_STUDIO: "LM Studio", LLAMA_CPP: "llama.cpp", VLLM: "vLLM"}
# A quick and cheap model of each vendor, by the variable that holds its key.
_VENDORS = {
    "OPENAI_API_KEY": "openai/gpt-6-luna",
    "ANTHROPIC_API_KEY": "anthropic/claude-haiku-5-5",
    "GEMINI_API_KEY": "gemini/gemini-3.8-flash",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-flash",
    "MISTRAL_API_KEY": "mistral/mistral-small-latest",
    "GROQ_API_KEY": "groq/openai/gpt-oss-120b",
    "OPENROUTER_API_KEY": "openrouter/openrouter/auto",
}
_KEYED_SEARCH = ("brave", "serper", "exa", "tavily")
_KEYLESS = "duckduckgo"

# Settings by their field's name. None unsets one.
Values = dict[str, Any]


class Choice(NamedTuple):
    label: str
    values: Values


def setup_from_flags(
    model: str | None, base_url: str | None, api_key: str | None, search: str | None, searxng_url: str | None
) -> None:
    if (base_url or api_key) and not model:
        raise BadRequest("--base-url and --api-key need --model.")
    values = _tried(_model(model, base_url, api_key), _try_model) if model else {}
    if search or searxng_url:
        values |= _tried(_search(search or "searxng", searxng_url), _try_search)
    _save(values)


def setup_from_what_is_found(addresses: Sequence[str], *, take_first: bool) -> None:
    models, searches = asyncio.run(_look_around(addresses or USUAL_ADDRESSES))
    values = _choose("Chat model", models, _try_model, _typed_model, take_first=take_first)
    _save(values | _choose("Search", searches, _try_search, _typed_search, take_first=take_first))


def _save(values: Values) -> None:
    if not values:
        print("Nothing was changed.")
        return
    variables = {Settings.variable(field): value for field, value in values.items()}
    # The command exported .env as it started, so only another value can be the environment's own.
    in_file = dotenv()
    outranking = [
        name
        for name, value in variables.items()
        if (os.environ.get(name) or None) not in (None, value, in_file.get(name))
    ]
    update_dotenv(variables)
    print("Wrote .env. Start Citewell from this folder, or restart it.")
    if outranking:
        print(f"The environment outranks that file. Unset {', '.join(outranking)} there first.")


def _choose(
    part: str,
    choices: list[Choice],
    trial: Callable[[Runtime], Awaitable[str]],
    typed: Callable[[], Values],
    *,
    take_first: bool,
) -> Values:
    if take_first:
        print(f"{part}: {plain(choices[0].label) if choices else 'none was found'}")
        return _tried(choices[0].values, trial) if choices else {}
    labels = [*(choice.label for choice in choices), "Another one"]
    while True:
        print(f"\n{part}", *(f"{n:>3}  {plain(label)}" for n, label in enumerate(labels, 1)), sep="\n")
        print("  0  Leave it as it is")
        number = typer.prompt("Which?", type=int, default=1 if choices else 0)
        if number == 0:
            return {}
        if 0 < number <= len(labels):
            try:
                return _tried(choices[number - 1].values if number <= len(choices) else typed(), trial)
            except CitewellError as error:
                print(plain(str(error)))


def _typed_model() -> Values:
    return _model(
        typer.prompt("Its name, such as anthropic/MODEL, or openai/MODEL for any OpenAI-compatible server"),
        typer.prompt("Its server's URL, if it has its own", default="", show_default=False) or None,
        typer.prompt("Its key, if it needs one", default="", show_default=False, hide_input=True) or None,
    )


def _typed_search() -> Values:
    name = typer.prompt(f"A SearXNG's URL, or one of {', '.join(_KEYED_SEARCH)}").strip()
    if name.lower() not in _KEYED_SEARCH:
        return _search("searxng", name)
    return _search(name.lower()) | {f"{name.lower()}_api_key": typer.prompt("Its key", hide_input=True)}


def _model(name: str, url: str | None = None, key: str | None = None) -> Values:
    """The last model's server and key are unset, so that no key goes to a service that it is not for."""
    last = Settings.load()
    is_same = not last.model or (last.model_base_url, last.model.split("/")[0]) == (url, name.split("/")[0])
    return {"model": name, "model_base_url": url} | ({} if is_same and not key else {"model_api_key": key})


def _search(provider: str, url: str | None = None) -> Values:
    return {"providers": provider} | ({"searxng_url": url} if url else {})


def _tried(values: Values, trial: Callable[[Runtime], Awaitable[str]]) -> Values:
    """Raises CitewellError if these settings do not work."""

    async def attempt() -> str:
        async with Runtime(Settings(**values)) as runtime:
            return await trial(runtime)

    print("Trying it…", flush=True)
    print(plain(asyncio.run(attempt())))
    return _with_other_providers(values) if "providers" in values else values


def _with_other_providers(values: Values) -> Values:
    """Keep the folder and Wolfram. A list is written only if needed, as it shuts out a later folder."""
    last, kept = Settings.load(), list[str]()
    for name in last.providers or [kind.name for kind in enabled_providers(last)]:
        # A provider that does not work may be the reason for this setup.
        with suppress(BadSetup):
            kept += [
                kind.name for kind in enabled_providers(Settings(providers=[name])) if kind.scope != "web"
            ]
    wanted = list(dict.fromkeys([str(values["providers"]), *kept]))
    unlisted: Values = values | {"providers": []}
    by_default = [kind.name for kind in enabled_providers(Settings(**unlisted))]
    return values | {"providers": None if set(by_default) == set(wanted) else ",".join(wanted)}


async def _try_model(runtime: Runtime) -> str:
    return await try_chat_model(runtime.get(ConfiguredChat))


async def _try_search(runtime: Runtime) -> str:
    probes = await probe_providers(runtime)
    if failed := [probe.detail for probe in probes if not probe.ok]:
        raise BadSetup(failed[0])
    return probes[0].detail


async def _look_around(addresses: Sequence[str]) -> tuple[list[Choice], list[Choice]]:
    """The models and the searches to choose from. No key is sent, and no model is called."""
    settings = Settings.load()
    urls = [address.rstrip("/").removesuffix("/v1") for address in addresses]
    async with httpx.AsyncClient(timeout=2, trust_env=False) as client:
        served = await asyncio.gather(*(_models_at(url, client) for url in urls))
        configs = await asyncio.gather(*(_json_at(f"{url}/config", client) for url in urls))
    models = [choice for choices in served for choice in choices]
    models += [
        Choice(f"{name}, with {key}", _model(name)) for key, name in _VENDORS.items() if os.getenv(key)
    ]
    searches = [
        Choice(f"SearXNG at {url}", _search("searxng", url))
        for url, config in zip(urls, configs, strict=True)
        if "engines" in config
    ]
    keyed = [name for name in _KEYED_SEARCH if getattr(settings, f"{name}_api_key")]
    searches += [
        Choice(f"{name}, with {Settings.variable(f'{name}_api_key')}", _search(name)) for name in keyed
    ]
    return models, [*searches, Choice("DuckDuckGo, which needs no key but can be blocked", _search(_KEYLESS))]


async def _models_at(url: str, client: httpx.AsyncClient) -> list[Choice]:
    choices = []
    for entry in (await _json_at(f"{url}/v1/models", client)).get("data") or []:
        name, owner = entry.get("id", ""), entry.get("owned_by")
        if owner == OLLAMA:
            able = (await _json_at(f"{url}/api/show", client, {"model": name})).get("capabilities")
            is_for_chat, values = not able or "completion" in able, _model(f"ollama_chat/{name}", url)
        else:
            is_for_chat, values = "embed" not in name, _model(f"openai/{name}", f"{url}/v1")
        if is_for_chat:
            choices.append(Choice(f"{name}, on {_SERVERS.get(owner, 'the server')} at {url}", values))
    return choices


async def _json_at(url: str, client: httpx.AsyncClient, body: Any = None) -> dict[str, Any]:
    with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError):
        told = (await client.request("POST" if body else "GET", url, json=body)).raise_for_status().json()
        return told if isinstance(told, dict) else {}
    return {}
