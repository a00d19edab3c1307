"""Chromium for pages that need JavaScript. It has no network of its own: we answer each of its requests."""

import asyncio
import logging
import os
import re
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from citewell.domains import DomainFilter
from citewell.errors import BadSetup
from citewell.extras import require_extra
from citewell.reading.browser_paths import INSTALL_ADVICE, find_browser
from citewell.reading.client import USER_AGENT
from citewell.reading.failures import NotRead, time_limit
from citewell.reading.fetch import Fetcher
from citewell.records import Download

if TYPE_CHECKING:
    from playwright import async_api as playwright

MAX_PAGES = 3

_ANSWER_SECONDS = 8
# How Chromium and Playwright say that this user or this machine can have no sandbox.
_NO_SANDBOX = re.compile(
    "sandboxing failed|No usable sandbox|without --no-sandbox|SUID sandbox helper|move to new namespace"
)
# Whatever gets past the interception, such as a WebSocket or a preconnect, finds no host and no UDP.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_SCRIPT_HEAP = "--js-flags=--max-old-space-size=256"
_NO_WEBRTC = "for (const name of ['RTCPeerConnection', 'webkitRTCPeerConnection']) delete globalThis[name]"
_ENVIRONMENT = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH")
_WINDOWS_ENVIRONMENT = ("SYSTEMROOT", "SYSTEMDRIVE", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA")

log = logging.getLogger(__name__)


class Browser:
    def __init__(self, setting: str | None, fetcher: Fetcher) -> None:
        self._setting = setting
        self._fetcher = fetcher
        self._pages = asyncio.Semaphore(MAX_PAGES)
        self._launch: asyncio.Task[playwright.Browser] | None = None
        self._driver: playwright.Playwright | None = None

    async def render(self, download: Download, domains: DomainFilter) -> Download:
        """The page's HTML after its scripts have run."""
        program = self._program()
        # Playwright is slow to import, and most runs need no browser.
        await asyncio.to_thread(import_module, "citewell.reading.visit")
        from citewell.reading.visit import Visit

        try:
            async with self._pages, time_limit(self._fetcher.limits.render_seconds, "The browser"):
                context = await self._new_context(program)
                try:
                    await context.add_init_script(_NO_WEBRTC)
                    return await Visit(self._fetcher, download, domains).render(context)
                finally:
                    with suppress(Exception):
                        await asyncio.wait_for(context.close(), 2)
        except NotRead:
            raise
        except Exception as error:  # Playwright raises a bare Exception when its driver dies.
            cause = str(error).partition("\n")[0]
            raise NotRead("needs_browser", f"The browser failed: {cause}", transient=True) from None

    async def aclose(self) -> None:
        if self._launch:
            await asyncio.wait([self._launch])
        await self._stop_driver()

    def _program(self) -> str:
        if self._setting == "off":
            raise NotRead("needs_browser", "It needs JavaScript, and CITEWELL_BROWSER is off.")
        try:
            require_extra("browser", "A page with JavaScript")
        except BadSetup as missing:
            raise NotRead("needs_browser", str(missing)) from None
        if program := find_browser(self._setting):
            return program
        raise NotRead("needs_browser", f"It needs JavaScript. {INSTALL_ADVICE}")

    async def _new_context(self, program: str) -> "playwright.BrowserContext":
        """Each page has a context of its own, so that no cookie or storage passes between pages."""
        if launch := self._launch:
            with suppress(Exception):
                return await _open_context(launch)
        # The browser is not up, or it died or hangs. The first page to find that out starts another.
        if self._launch is None or self._launch is launch:
            self._launch = asyncio.create_task(self._start(program))
        return await _open_context(self._launch)

    async def _start(self, program: str) -> "playwright.Browser":
        from playwright.async_api import Error, async_playwright

        await self._stop_driver()
        driver = self._driver = await async_playwright().start()
        passed = _ENVIRONMENT + _WINDOWS_ENVIRONMENT

        async def launch(sandbox: bool) -> "playwright.Browser":
            return await driver.chromium.launch(
                executable_path=program,
                args=[*_NO_NETWORK, _SCRIPT_HEAP],
                chromium_sandbox=sandbox,
                env={name: os.environ[name] for name in passed if name in os.environ},
                timeout=30_000,
            )

        try:
            return await launch(sandbox=True)
        except Error as error:
            if not _NO_SANDBOX.search(str(error)):
                raise
        log.warning(
            "Chromium runs without its sandbox, which cannot work for root or without user namespaces. "
            "Run as another user on a host that allows them, or set CITEWELL_BROWSER=off."
        )
        return await launch(sandbox=False)

    async def _stop_driver(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            with suppress(Exception):
                await asyncio.wait_for(driver.stop(), _ANSWER_SECONDS)


async def _open_context(launch: "asyncio.Task[playwright.Browser]") -> "playwright.BrowserContext":
    # A launch that was cut short would leave processes behind.
    browser = await asyncio.shield(launch)
    opening = browser.new_context(user_agent=USER_AGENT, service_workers="block", accept_downloads=False)
    return await asyncio.wait_for(opening, _ANSWER_SECONDS)
