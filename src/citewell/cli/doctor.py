"""`citewell doctor`."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import Literal, NamedTuple

from citewell.cli.terminal import plain
from citewell.domains import DomainFilter
from citewell.errors import CitewellError, ModelFailed
from citewell.extras import require_extra
from citewell.models.configured import ConfiguredChat, chat_model_from
from citewell.models.litellm_loader import import_litellm
from citewell.models.local import LocalModels
from citewell.models.relevance import relevance
from citewell.reading.browser_paths import INSTALL_ADVICE
from citewell.reading.failures import NotRead
from citewell.reading.formats.ocr import find_tesseract
from citewell.reading.web import Web
from citewell.records import Download
from citewell.runtime import Runtime
from citewell.search.providers import enabled_providers
from citewell.search.providers.probe import probe_providers
from citewell.settings import Settings, dotenv
from citewell.stage import Context
from citewell.text import shorten

_MODEL_SECONDS = 60
_REDIS_SECONDS = 3
_SCRIPT_SAYS = "Scripts run in this browser"
_SCRIPTED_PAGE = (
    f"<body><script>document.write('<p>' + '{_SCRIPT_SAYS}, so it reads such pages. '.repeat(20))</script>"
)


class Diagnosis(NamedTuple):
    # A note is about an optional part that is not set up.
    state: Literal["ok", "note", "FAIL"]
    detail: str
    # Which one, where a check tries several parts.
    which: str = ""


Diagnoses = AsyncIterator[Diagnosis]
_ok, _note, _fail = partial(Diagnosis, "ok"), partial(Diagnosis, "note"), partial(Diagnosis, "FAIL")


def doctor() -> bool:
    """Print a line for each part, and say whether all is well."""
    try:
        settings = Settings.load()
    except CitewellError as error:
        _print("Settings", _fail(f"{error} Nothing else was tried."))
        return False
    failures = asyncio.run(_try_all(settings))
    print(f"\n{failures} to fix." if failures else "\nAll is well.")
    return not failures


async def _try_all(settings: Settings) -> int:
    failures = 0
    async with Runtime(settings) as runtime:
        for part, check in _CHECKS.items():
            async for diagnosis in _errors_caught(check(runtime)):
                failures += diagnosis.state == "FAIL"
                _print(part, diagnosis._replace(detail=settings.redact(diagnosis.detail)))
    return failures


async def _errors_caught(diagnoses: Diagnoses) -> Diagnoses:
    """One broken part must not keep the others from being tried."""
    try:
        async for diagnosis in diagnoses:
            yield diagnosis
    except CitewellError as error:
        yield _fail(str(error))
    except Exception as error:
        # A library's own words may quote a key that the settings do not know.
        yield _fail(f"It could not be tried ({type(error).__name__}). Check its settings.")


def _print(part: str, diagnosis: Diagnosis) -> None:
    detail = " ".join(plain(diagnosis.detail).split())
    print(f"{diagnosis.state:<6}{f'{part} {diagnosis.which}':<22}{detail}", flush=True)


async def _settings(runtime: Runtime) -> Diagnoses:
    in_file = dotenv()
    yield _ok("Read from the environment" + (" and .env." if in_file else ". No .env sets any here."))
    known = [Settings.variable(field) for field in Settings.model_fields]
    # A plug-in's variable may have our prefix too. A wrong provider has a line of its own.
    with suppress(CitewellError):
        known += [provider.variable() for provider in enabled_providers(runtime.settings)]
    accepted = {*known, *(f"CITEWELL_{field.upper()}" for field in Settings.model_fields)}
    # Nearly all share the prefix, which would make any two of them look alike.
    by_ending = {name.removeprefix("CITEWELL_"): name for name in known}
    for name in sorted({name.upper() for name in (*os.environ, *in_file)} - accepted):
        if name.startswith("CITEWELL_"):
            close = get_close_matches(name.removeprefix("CITEWELL_"), by_ending, n=1)
            fix = f"Did you mean {by_ending[close[0]]}?" if close else "Remove it, or see docs/settings.md."
            yield _fail(f"{shorten(name, 60)} is not a setting, and is ignored. {fix}")
        elif close := get_close_matches(name, known, n=1, cutoff=0.92):
            yield _note(f"{name} is not a setting. Did you mean {close[0]}?")


async def _home(runtime: Runtime) -> Diagnoses:
    home = runtime.settings.home
    try:
        home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        yield _fail(f"Cannot write in {home}: {error.strerror}. Set CITEWELL_HOME to another folder.")
    else:
        yield _ok(f"{home} can be written.")


async def _domains(runtime: Runtime) -> Diagnoses:
    domains = DomainFilter.operators(runtime.settings)
    allowed = [rule for allowlist in domains.allowlists for rule in allowlist]
    if allowed and not any(domains.permits(f"https://{rule}") for rule in allowed):
        yield _fail("CITEWELL_DENY_DOMAINS denies all of CITEWELL_ALLOW_DOMAINS. Shorten it.")
    elif allowed or domains.denied:
        yield _ok(f"{len(allowed) or 'All'} allowed, {len(domains.denied)} denied.")
    else:
        yield _note("None. CITEWELL_ALLOW_DOMAINS and CITEWELL_DENY_DOMAINS bind every request.")


async def _providers(runtime: Runtime) -> Diagnoses:
    for probe in await probe_providers(runtime):
        yield Diagnosis("ok" if probe.ok else "FAIL", probe.detail, probe.provider)


async def _chat_model(runtime: Runtime) -> Diagnoses:
    if model := chat_model_from(runtime):
        yield _ok(await try_chat_model(model))
    elif runtime.settings.model_base_url or runtime.settings.model_api_key:
        yield _fail("It has a server or a key but no name. Set CITEWELL_MODEL, as openai/NAME.")
    else:
        yield _note("None, so answers are quoted from the sources. Set CITEWELL_MODEL for one.")


async def try_chat_model(model: ConfiguredChat) -> str:
    """What a short call shows of the model. Raises ModelFailed."""
    hello = [{"role": "user", "content": "Count from one to five."}]
    if not (await model.side_call(hello, max_tokens=16, seconds=_MODEL_SECONDS)).text:
        raise ModelFailed(f"{model.name} wrote nothing. Check its server's log, and CITEWELL_MODEL_REASONS.")
    facts = [
        f"It is given a window of {model.window:,} tokens.",
        "It reasons." * model.reasons,
        f"It is slow, so its deadlines are {model.slowness:.0f} times as long." * (model.slowness >= 1.5),
    ]
    return " ".join([f"{model.name} answers.", *filter(None, facts)])


async def _local_models(runtime: Runtime) -> Diagnoses:
    models, settings = runtime.get(LocalModels), runtime.settings
    await asyncio.to_thread(models.load, True)
    for role, model, name, warning in (
        ("reranker", models.reranker, settings.reranker_model, models.why_missing("reranker")),
        ("verifier", models.verifier, settings.verifier_model, models.why_missing("verifier")),
    ):
        if model:
            await model.score([("Light is fast.", "Light has a speed.")])
            yield _ok(f"{name} runs.", role)
        else:
            yield Diagnosis("FAIL" if warning else "note", warning or "Switched off in the settings.", role)
    if settings.folder and (await models.embedder() or models.why_missing("embedding")):
        warning = models.why_missing("embedding")
        name = settings.embedding_model
        yield _fail(warning, "embedding") if warning else _ok(f"{name} runs.", "embedding")


async def _hosted_reranker(runtime: Runtime) -> Diagnoses:
    if not (name := runtime.settings.hosted_reranker):
        yield _note("None. Set CITEWELL_HOSTED_RERANKER for one.")
        return
    await import_litellm()
    scored = await relevance("speed of light", ["Light is fast.", "Bread rises."], "hosted", Context(runtime))
    if scored.warning:
        yield _fail(f"{scored.warning} Check CITEWELL_HOSTED_RERANKER and its vendor's key.")
    else:
        yield _ok(f"{name} gives scores.")


async def _reader(runtime: Runtime) -> Diagnoses:
    settings = runtime.settings
    key_field = f"{settings.reader}_api_key"
    if settings.reader == "builtin":
        yield _ok("The built-in one, which needs no key.")
    elif getattr(settings, key_field) or settings.reader in settings.endpoints:
        yield _ok(f"{settings.reader} has its key or endpoint. No page was asked of it.")
    else:
        yield _fail(f"CITEWELL_READER is {settings.reader}, so set {Settings.variable(key_field)}.")


async def _browser(runtime: Runtime) -> Diagnoses:
    setting = runtime.settings.browser
    if setting == "off":
        yield _note("CITEWELL_BROWSER is off, so pages that need JavaScript are not read.")
        return
    # The browser is handed the page, so nothing is fetched.
    url = "https://doctor.invalid/"
    download = Download(url=url, final_url=url, content_type="text/html", body=_SCRIPTED_PAGE.encode())
    try:
        # Without Redis, whose faults have a line of their own.
        async with Runtime(runtime.settings.model_copy(update={"redis_url": None})) as alone:
            page = await alone.get(Web).render(download, DomainFilter())
    except NotRead as failure:
        if failure.transient:
            yield _fail(f"{shorten(str(failure), 200)} {INSTALL_ADVICE}")
        else:
            yield Diagnosis("FAIL" if setting else "note", f"JavaScript is not run: {failure}")
    else:
        works = _SCRIPT_SAYS in page.text
        yield _ok("It runs a page's scripts.") if works else _fail(f"It ran no script. {INSTALL_ADVICE}")


async def _ocr(runtime: Runtime) -> Diagnoses:
    if runtime.settings.ocr_languages.lower() == "off":
        yield _note("CITEWELL_OCR_LANGUAGES is off, so scans and pictures are not read.")
    elif find_tesseract():
        yield _ok("Tesseract is there to read scans and pictures.")
    else:
        yield _note("None, so scans and pictures are not read. Install Tesseract for them.")


async def _redis(runtime: Runtime) -> Diagnoses:
    if not (url := runtime.settings.redis_url):
        yield _note("None. Only several workers need CITEWELL_REDIS_URL.")
        return
    require_extra("redis", "CITEWELL_REDIS_URL")
    from redis import RedisError
    from redis.asyncio import Redis

    try:
        async with (
            asyncio.timeout(_REDIS_SECONDS),
            Redis.from_url(url.get_secret_value(), retry=None) as redis,
        ):
            # Pacing runs a script, which a server may forbid even though it answers.
            await redis.execute_command("EVAL", "return 1", 0)  # type: ignore[no-untyped-call]
    except (RedisError, OSError, ValueError) as error:
        yield _fail(
            f"It does not answer ({type(error).__name__}). Start it, or correct CITEWELL_REDIS_URL, "
            "which looks like redis://host:6379/0.",
        )
    else:
        yield _ok("It answers and runs scripts.")


_CHECKS: dict[str, Callable[[Runtime], Diagnoses]] = {
    "Settings": _settings,
    "Home folder": _home,
    "Domain lists": _domains,
    "Provider": _providers,
    "Chat model": _chat_model,
    "Local": _local_models,
    "Hosted reranker": _hosted_reranker,
    "Page reader": _reader,
    "Browser": _browser,
    "OCR": _ocr,
    "Redis": _redis,
}
