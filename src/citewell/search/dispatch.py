"""Send searches to providers at once, with a cache, retries and cooldowns, and stop waiting for laggards."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from citewell.cache import SharedCache
from citewell.domains import DomainFilter
from citewell.errors import CitewellError
from citewell.records import Result, Run
from citewell.runtime import Resource, Runtime
from citewell.search.providers.base import FailureKind, Provider, ProviderFailed, Search
from citewell.search.searches import attempts, in_batches
from citewell.text import shorten

TIMEOUT_SECONDS = 8.0
_CACHED_SECONDS = 180
_CACHED_RESULTS = 5000
_RESULTS_PER_REPLY = 50
# The pauses before each further try. Other failures would only repeat themselves.
RETRIES: dict[FailureKind, tuple[float, ...]] = {"rate_limited": (1.0, 1.5), "unavailable": (0.2,)}
_LONGEST_PAUSE = 2.0
# How long a provider is passed over for the others. A block or a bad reply may be due to the query.
_COOLDOWNS: dict[FailureKind, float] = {"refused": 60, "rate_limited": 30, "timeout": 30, "unavailable": 15}
_LONGEST_COOLDOWN = 300.0
# How long a provider has to itself before the next in line is asked too.
HEAD_START_SECONDS = 2.5
# Once one search of the web has results, the others get the longer of two waits: a grace from then, or a
# patience from the start that outlasts the 3 seconds which SearXNG gives its engines.
GRACE_SECONDS = 1.0
PATIENCE_SECONDS = 3.3


@dataclass(frozen=True)
class _Cooldown:
    until: float
    failure: ProviderFailed


class SearchClient(Resource):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._replies: SharedCache[list[Result]] = SharedCache(
            _CACHED_RESULTS, _CACHED_SECONDS, size=len, keep=bool
        )
        self._cooldowns: dict[str, _Cooldown] = {}

    def recent_failure(self, provider: Provider) -> ProviderFailed | None:
        cooldown = self._cooldowns.get(provider.name)
        return cooldown.failure if cooldown and cooldown.until > time.monotonic() else None

    async def search(self, provider: Provider, search: Search, seconds: float) -> list[Result]:
        """Raises ProviderFailed."""
        try:
            async with asyncio.timeout(seconds):
                return await self._replies.get((provider.name, search), lambda: self._load(provider, search))
        except TimeoutError:
            advice = "Check that it is running, or add another provider to CITEWELL_PROVIDERS."
            failure = ProviderFailed("timeout", f"did not answer within {seconds:g} seconds. {advice}")
            # A caller who chose a short deadline says nothing about the provider.
            if seconds >= TIMEOUT_SECONDS:
                self.cool_down(provider, failure)
            raise failure from None

    async def _load(self, provider: Provider, search: Search) -> list[Result]:
        if (recent := self.recent_failure(provider)) and recent.retry_after:
            raise ProviderFailed(recent.kind, str(recent))
        tries = 0
        while True:
            try:
                results = await _results_of(provider, search)
            except ProviderFailed as failure:
                pauses = RETRIES.get(failure.kind, ())
                if tries >= len(pauses) or (failure.retry_after or 0) > _LONGEST_PAUSE:
                    self.cool_down(provider, failure)
                    raise
                await asyncio.sleep(pauses[tries] if failure.retry_after is None else failure.retry_after)
                tries += 1
            else:
                self._cooldowns.pop(provider.name, None)
                return results[:_RESULTS_PER_REPLY]

    def cool_down(self, provider: Provider, failure: ProviderFailed) -> None:
        """Prefer other providers for a while."""
        if seconds := failure.retry_after or _COOLDOWNS.get(failure.kind):
            self._cooldowns[provider.name] = _Cooldown(
                time.monotonic() + min(seconds, _LONGEST_COOLDOWN), failure
            )


async def _results_of(provider: Provider, search: Search) -> list[Result]:
    try:
        return await provider.search(search)
    except (ProviderFailed, CitewellError):
        raise
    except Exception as error:
        # A plug-in may raise anything, and the next provider should still stand in.
        raise ProviderFailed("unavailable", f"failed with {type(error).__name__}.") from error


@dataclass(frozen=True)
class Job:
    """A search, and the providers to ask in turn until one finds something."""

    search: Search
    providers: Sequence[Provider]
    # Pictures beside an answer, which the run can do without.
    for_images: bool = False


@dataclass(frozen=True)
class ProviderReply:
    job: Job
    provider: Provider
    sent: Search
    results: list[Result]


@dataclass
class Dispatch:
    run: Run
    domains: DomainFilter
    client: SearchClient
    seconds: float
    replies: list[ProviderReply] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _abandoned: list[tuple[Provider, Search]] = field(default_factory=list)

    async def send(self, jobs: Sequence[Job]) -> None:
        """Fill `replies`, in the order of the jobs, and `problems`."""
        started = time.monotonic()
        tasks = {asyncio.create_task(self._first_to_find(job)): job for job in jobs}
        pending = set(tasks)
        try:
            while pending:
                done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                if pending and any(task.result() and _is_main(tasks[task]) for task in done):
                    patience = PATIENCE_SECONDS - (time.monotonic() - started)
                    pending = await _after_grace(pending, jobs, max(GRACE_SECONDS, patience))
                    break
        finally:
            await _stop(*tasks)
        for task in tasks.keys() - pending:
            task.result()
        self.replies.sort(key=lambda reply: jobs.index(reply.job))
        for provider, search in self._abandoned:
            self.problems.append(_about(provider, f'was not waited for on "{shorten(search.text, 60)}".'))
            if all(reply.provider is not provider for reply in self.replies):
                self.client.cool_down(provider, ProviderFailed("timeout", "was too slow a moment ago."))

    def available(self, providers: list[Provider]) -> list[Provider]:
        """Leave out the providers that have just failed, unless that is all of them."""
        failures = {each: failure for each in providers if (failure := self.client.recent_failure(each))}
        if len(failures) == len(providers):
            return providers
        self.problems += [_about(provider, failure) for provider, failure in failures.items()]
        return [provider for provider in providers if provider not in failures]

    async def _first_to_find(self, job: Job) -> bool:
        last_resorts = [each.runtime.get(kind) for each in job.providers for kind in each.last_resorts]
        waiting = self.available([*job.providers, *(last_resorts if not job.for_images else [])])
        tasks: set[asyncio.Task[bool]] = set()
        try:
            while waiting or tasks:
                if waiting and not (tasks and waiting[0] in last_resorts):
                    tasks.add(asyncio.create_task(self._ask(job, waiting.pop(0))))
                patience = HEAD_START_SECONDS if waiting and waiting[0] not in last_resorts else None
                done, tasks = await asyncio.wait(tasks, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
                if any(task.result() for task in done):
                    return True
            return False
        finally:
            await _stop(*tasks)

    async def _ask(self, job: Job, provider: Provider) -> bool:
        started = time.monotonic()
        batches = in_batches(job.search, provider.capabilities)
        try:
            return any(await asyncio.gather(*(self._try(job, provider, batch) for batch in batches)))
        except asyncio.CancelledError:
            # A stand-in that lost to the provider before it was not slow.
            if time.monotonic() - started >= HEAD_START_SECONDS:
                self._abandoned.append((provider, job.search))
            raise

    async def _try(self, job: Job, provider: Provider, search: Search) -> bool:
        outcome: ProviderReply | ProviderFailed | None = None
        found = False
        for attempt in attempts(search, self.run, self.domains, provider.capabilities):
            try:
                results = await self.client.search(provider, attempt, self.seconds)
            except ProviderFailed as failure:
                outcome = failure
                # These can come from asking too narrowly.
                if failure.kind in ("blocked", "incomplete", "bad_reply"):
                    continue
                break
            outcome = ProviderReply(job, provider, attempt, results)
            if found := any(self.domains.permits(result.url) for result in results):
                break
        if isinstance(outcome, ProviderReply):
            self.replies.append(outcome)
        elif outcome:
            self.problems.append(_about(provider, outcome))
            if outcome.kind == "incomplete":
                self.replies.append(ProviderReply(job, provider, attempt, []))
        return found


def _about(provider: Provider, what: object) -> str:
    return f"Search provider {provider.name} {what}"


async def _after_grace(
    pending: set[asyncio.Task[bool]], jobs: Sequence[Job], seconds: float
) -> set[asyncio.Task[bool]]:
    """The searches that are still out. One that waits its turn under a provider's rate limit is not late."""

    def is_queued() -> bool:
        return any(provider.has_queue for job in jobs for provider in job.providers)

    while True:
        was_queued = is_queued()
        _, pending = await asyncio.wait(pending, timeout=seconds)
        if not (pending and (was_queued or is_queued())):
            return pending
        seconds = GRACE_SECONDS


def _is_main(job: Job) -> bool:
    return job.providers[0].scope == "web" and not job.for_images


async def _stop(*tasks: asyncio.Task[bool]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
