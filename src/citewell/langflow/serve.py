"""`citewell serve`: LangFlow with safe and fast settings."""

import gc
import os
import socket
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from citewell.errors import BadSetup
from citewell.extras import require_extra
from citewell.langflow.cluster import prepare_cluster
from citewell.langflow.credentials import (
    Credentials,
    create_credentials,
    credentials_path,
    saved_credentials,
)
from citewell.models.litellm_loader import OFFLINE
from citewell.settings import Settings

# The environment and .env outrank each of these.
SAFE = {
    "LANGFLOW_AUTO_LOGIN": "false",
    "LANGFLOW_ENABLE_SIGNUP": "false",
    "LANGFLOW_API_KEY_SOURCE": "env",
}
QUIET = OFFLINE | {
    "DO_NOT_TRACK": "true",
    "LANGFLOW_DO_NOT_TRACK": "true",
    "ANONYMIZED_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGFLOW_MODELS_DEV_REFRESH": "false",
    "LANGFLOW_STORE": "false",
    "LANGFLOW_AGENTIC_EXPERIENCE": "false",
    "LANGFLOW_MCP_COMPOSER_ENABLED": "false",
    "LANGFLOW_ADD_PROJECTS_TO_MCP_SERVERS": "false",
    "LANGFLOW_SKIP_MCP_AUTO_INIT": "true",
}
FAST = {
    "LANGFLOW_VERTEX_BUILDS_STORAGE_ENABLED": "false",
    "LANGFLOW_TRANSACTIONS_STORAGE_ENABLED": "false",
    "LANGFLOW_DEACTIVATE_TRACING": "true",
    "LANGFLOW_DISABLE_TRACK_APIKEY_USAGE": "true",
    # Drawing one traceback takes seconds.
    "LANGFLOW_PRETTY_LOGS": "false",
}

# Enough for LangFlow to create its database.
_ROOM_MEGABYTES = 32


def serve(host: str, port: int, workers: int) -> None:
    require_extra("server", "`citewell serve`")
    settings = Settings.load()
    url = _url(host, port)
    _check_port(host, port)
    _prepare_environment(settings, host, port, workers)
    for folder in (settings.home, Path(os.environ["LANGFLOW_CONFIG_DIR"])):
        _prepare_folder(folder)
    prepare_cluster(workers)
    # After every refusal, since only the start that makes them shows them.
    saved = saved_credentials(settings)
    made = saved or create_credentials(settings)
    _set_defaults(
        LANGFLOW_SUPERUSER=made.username,
        LANGFLOW_SUPERUSER_PASSWORD=made.password,
        LANGFLOW_API_KEY=made.api_key,
    )
    print(_welcome(settings, made, url, is_first_start=saved is None), flush=True)
    if not settings.model:
        setup = Path(sys.executable).with_name("citewell")
        print(f"There is no chat model, so answers are quoted. To choose one: {setup} setup\n", flush=True)
    loop = prepare_event_loop(sys.platform)

    import uvicorn

    uvicorn.run(
        f"{__name__}:start_worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        loop=loop,
        log_level="warning",
        timeout_graceful_shutdown=10,
        # Importing LangFlow keeps a worker busy. But one that dies during a check is replaced this late.
        timeout_worker_healthcheck=30,
    )


def prepare_event_loop(platform: str) -> str:
    """On Windows, PostgreSQL's driver needs the selector loop, which cannot start a browser."""
    if platform != "win32" or not os.environ.get("LANGFLOW_DATABASE_URL", "").startswith("postgres"):
        return "asyncio"
    os.environ["CITEWELL_BROWSER"] = "off"
    print("With PostgreSQL on Windows, pages that need JavaScript are not read.\n", flush=True)
    return "asyncio:SelectorEventLoop"


def start_worker() -> Any:
    # LangFlow's own deprecation warnings would bury the address and the login.
    warnings.filterwarnings("ignore", module="langflow")
    # LangFlow makes millions of lasting objects as it starts, and each collection would walk them again.
    gc.disable()
    from citewell.langflow.app import create_app

    return create_app()


def _prepare_environment(settings: Settings, host: str, port: int, workers: int) -> None:
    folder = settings.home.resolve() / "langflow"
    own = {
        "LANGFLOW_CONFIG_DIR": str(folder),
        "LANGFLOW_SAVE_DB_IN_CONFIG_DIR": "true",
        "LANGFLOW_KNOWLEDGE_BASES_DIR": str(folder / "knowledge_bases"),
        "LANGFLOW_CORS_ORIGINS": _url(host, port),
    }
    _set_defaults(**SAFE | QUIET | FAST | own)
    os.environ.update(LANGFLOW_HOST=host, LANGFLOW_PORT=str(port), LANGFLOW_WORKERS=str(workers))


def _set_defaults(**variables: str) -> None:
    for name, value in variables.items():
        os.environ[name] = os.environ.get(name) or value


def _prepare_folder(folder: Path) -> None:
    """Only writing finds a quota or a read-only mount, as well as a full disk."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(bytes(_ROOM_MEGABYTES * 2**20))
    except OSError as error:
        raise BadSetup(
            f"Cannot write {_ROOM_MEGABYTES} MB to {folder}: {error.strerror}. Make room, or set "
            "CITEWELL_HOME to another folder."
        ) from None


def _welcome(settings: Settings, made: Credentials, url: str, *, is_first_start: bool) -> str:
    def shown(variable: str, ours: str) -> str:
        if os.environ[variable] != ours:
            return f"your {variable}"
        return ours if is_first_start else f"in {credentials_path(settings)}"

    key = f"$(grep -o 'sk-[^\"]*' '{credentials_path(settings)}')"
    if os.environ["LANGFLOW_API_KEY"] != made.api_key:
        key = "$LANGFLOW_API_KEY"
    return f"""
Citewell is starting at {url}/ask

  Username  {os.environ["LANGFLOW_SUPERUSER"]}
  Password  {shown("LANGFLOW_SUPERUSER_PASSWORD", made.password)}
  API key   {shown("LANGFLOW_API_KEY", made.api_key)}

That key is an administrator's: it can run code on this machine.
The password and the key are kept in {credentials_path(settings)}.
Once it is ready, ask on that page. The flows are at {url}, and answer calls too:

  curl --compressed -sS {url}/api/v1/run/planner-reranker-citations \\
    -H "x-api-key: {key}" \\
    -H "content-type: application/json" \\
    -d '{{"input_value": "What is LangFlow?", "input_type": "chat", "output_type": "chat"}}'
"""


def _check_port(host: str, port: int) -> None:
    """Fail now, not after LangFlow has taken half a minute to start."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise BadSetup(
            f"Cannot listen on {host}:{port}: {error.strerror}. Change --port or --host."
        ) from None


def _url(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
