import asyncio
import os
import shutil
from contextlib import AsyncExitStack, closing
from unittest.mock import patch

import pytest
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import expect, sync_playwright

from citewell.engine import Engine
from citewell.runtime import Runtime
from citewell.settings import Settings
from citewell.stage import Context
from tests.langflow.browser import OFFLINE
from tests.langflow_server import LangFlowServer
from tests.servers import Server
from tests.world import World

hypothesis_settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis_settings.register_profile("long", max_examples=50_000, deadline=None, database=None)
hypothesis_settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_configure():
    """Keep the developer's own keys and services out of every test."""
    for field in Settings.model_fields:
        os.environ.pop(Settings.variable(field), None)
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", DO_NOT_TRACK="true")
    # litellm's blocking calls would otherwise make a default loop, which nobody closes.
    asyncio.set_event_loop(None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Among several workers, a file's tests stay together, and so do all that share the one LangFlow."""
    for item in items:
        group = "langflow" if "langflow" in item.fixturenames else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True)
def away_from_dotenv(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def own_environment():
    """A command that is run in this process exports its .env."""
    with patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def require():
    """Skip a test that lacks a program or a model. In CI nothing may be missing."""

    def check(found, how_to_get_it):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(how_to_get_it)
        return found

    return check


@pytest.fixture
def serve():
    servers = []

    def start(routes=None, host="127.0.0.1"):
        servers.append(Server(routes, host))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(scope="session")
def model_home(request):
    """A CITEWELL_HOME that lasts between runs, so that local models are converted once."""
    return request.config.cache.mkdir("home")


@pytest.fixture
def events():
    return []


@pytest.fixture
async def make_context(tmp_path, events):
    """Make a Context from settings. Loopback is open to the reader; local models and the browser are off."""
    defaults = {
        "home": tmp_path,
        "allowed_networks": ["127.0.0.0/8"],
        "local_models": False,
        "browser": "off",
    }
    async with AsyncExitStack() as stack:

        def make(chat_model=None, **settings):
            runtime = Runtime(Settings(**defaults | settings))
            stack.push_async_exit(runtime)
            return Context(runtime, events.append, chat_model)

        yield make


@pytest.fixture(scope="session")
def lasting_world():
    with closing(World()) as world:
        yield world


@pytest.fixture
def world(lasting_world):
    """The loopback web behind `langflow`. That server caches good searches and pages between tests."""
    lasting_world.reset()
    return lasting_world


@pytest.fixture
async def engine(world, tmp_path, monkeypatch):
    for name, value in world.environment.items():
        monkeypatch.setenv(name, value)
    async with Engine(Settings(home=tmp_path, local_models=False)) as engine:
        yield engine


@pytest.fixture(scope="session")
def langflow(lasting_world, model_home, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (model_home / "models").mkdir(exist_ok=True)
    (home / "models").symlink_to(model_home / "models")
    folder = tmp_path_factory.mktemp("folder")
    (folder / "payroll.md").write_text("# Payroll\n\nThe salary of the harbour master is 81,500 crowns.\n")
    # The folder is not searched, but its URLs can be opened.
    own = {"CITEWELL_FOLDER": str(folder), "CITEWELL_PROVIDERS": "searxng"}
    # The tests log in more often than LangFlow allows a person to.
    own["LANGFLOW_RATE_LIMIT_PER_MINUTE"] = "1000"
    with closing(LangFlowServer(home, lasting_world.environment | own)) as server:
        yield server


@pytest.fixture(scope="module")
def browser(require):
    program = require(shutil.which("chromium"), "Install Chromium: apt-get install chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield browser
        browser.close()
