"""How often a site is asked, by this worker or by all that share a Redis server.

A token bucket for each site, stored as the time at which the bucket is full again (GCRA).
"""

import asyncio
import logging
import math
import time
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from citewell.errors import BadSetup
from citewell.extras import require_extra
from citewell.reading.failures import NotRead
from citewell.urls import host_of, site_of

INTERVAL = 0.5
BURST = 5
LONGEST_WAIT = 5
LONGEST_PAUSE = 3600

_REDIS_SECONDS = 0.25
_REDIS_COOLDOWN = 10
# `_Buckets.take` as one atomic step on Redis's clock, in milliseconds.
_TAKE = """
local interval, slack, pause = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local busy = math.max(redis.call('PTTL', KEYS[1]), pause)
local wait = math.max(busy - slack, 0)
if wait == 0 then busy = busy + interval end
redis.call('SET', KEYS[1], 1, 'PX', math.max(busy, 1))
return wait
"""

log = logging.getLogger(__name__)


class _Buckets:
    def __init__(self) -> None:
        self._busy_until: LRUCache[str, float] = LRUCache(10_000)

    def take(self, key: str, interval: float, slack: float, pause: float) -> float:
        """Take a token and return 0, or return the seconds until there is one."""
        now = time.monotonic()
        busy = max(self._busy_until.get(key, now) - now, pause)
        wait = max(busy - slack, 0)
        self._busy_until[key] = now + busy + (0 if wait else interval)
        return wait


class RateLimiter:
    def __init__(self, redis_url: str | None) -> None:
        self._slack = (BURST - 1) * INTERVAL
        self._local = _Buckets()
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._redis = _connect(redis_url) if redis_url else None
        self._redis_retry_at = 0.0

    async def acquire(self, url: str, crawl_delay: float = 0) -> None:
        """Wait until the URL's site may be asked again."""
        if crawl_delay:
            await self._queue(f"host:{host_of(url)}", min(crawl_delay, LONGEST_PAUSE), slack=0)
        await self._queue(f"site:{site_of(url)}", INTERVAL, self._slack)

    async def pause(self, url: str, seconds: float) -> None:
        turn = (f"site:{site_of(url)}", 0, self._slack, min(seconds, LONGEST_PAUSE) + self._slack)
        # Kept here too, so that it still holds if Redis goes away.
        self._local.take(*turn)
        await self._take(*turn)

    async def aclose(self) -> None:
        if self._redis:
            await self._redis.aclose()

    async def _queue(self, key: str, interval: float, slack: float) -> None:
        # Only the head of the queue takes a token, so order is kept and a cancelled fetch uses none.
        async with self._queues.setdefault(key, asyncio.Lock()):
            while wait := await self._take(key, interval, slack):
                if wait > LONGEST_WAIT:
                    raise NotRead("rate_limited", f"The site wants no request for {math.ceil(wait)} seconds.")
                await asyncio.sleep(wait)

    async def _take(self, key: str, interval: float, slack: float, pause: float = 0) -> float:
        if self._redis and time.monotonic() >= self._redis_retry_at:
            from redis import RedisError

            arguments = [round(seconds * 1000) for seconds in (interval, slack, pause)]
            try:
                return int(await self._redis.eval(_TAKE, 1, f"citewell:pace:{key}", *arguments)) / 1000
            except (RedisError, OSError) as error:
                self._redis_retry_at = time.monotonic() + _REDIS_COOLDOWN
                log.warning("Redis failed (%s), so this worker limits its rates alone.", type(error).__name__)
        return self._local.take(key, interval, slack, pause)


def _connect(url: str) -> Any:
    require_extra("redis", "CITEWELL_REDIS_URL")
    from redis.asyncio import Redis

    try:
        return Redis.from_url(
            url, socket_timeout=_REDIS_SECONDS, socket_connect_timeout=_REDIS_SECONDS, retry=None
        )
    except ValueError:
        raise BadSetup("CITEWELL_REDIS_URL must look like redis://host:6379/0.") from None
