"""How long `citewell serve` takes to be ready, against the same LangFlow without Citewell.

python -m benchmarks.start [--rounds 3]
"""

import argparse
import os
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.serving import link_models
from citewell.langflow.serve import QUIET
from tests.langflow_server import free_port


def python_without_citewell(folder: Path) -> Path:
    """LangFlow loads every installed extension, so it needs an environment that lacks ours."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "citewell" not in package.name:
            (packages / package.name).symlink_to(package)
    return folder / "bin/python"


def time_start(command: list, health: str, home: Path, variables: dict[str, str]) -> tuple[float, float]:
    """The seconds until the server is healthy, on the clock and on the processor."""
    port, started = free_port(), time.monotonic()
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
        (home / "log").open("w") as log,
    ):
        command = [*command, "--host", "127.0.0.1", "--port", str(port)]
        server = psutil.Popen(command, cwd=home, env=os.environ | variables, stdout=log, stderr=log)
        try:
            while not is_healthy(client, health):
                if server.poll() is not None:
                    sys.exit((home / "log").read_text())
                time.sleep(0.1)
            family = [server, *server.children(recursive=True)]
            return time.monotonic() - started, sum(sum(each.cpu_times()[:4]) for each in family)
        finally:
            server.terminate()
            server.wait()


def is_healthy(client: httpx.Client, path: str) -> bool:
    try:
        return client.get(path).is_success
    except httpx.TransportError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="Timed starts of each, after a first start.")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as bare_home, tempfile.TemporaryDirectory() as home:
        link_models(Path(home))
        python = python_without_citewell(Path(bare_home, "venv"))
        servers = {
            "LangFlow alone": (
                [python, "-m", "uvicorn", "--factory", "langflow.main:setup_app", "--loop", "asyncio"],
                "/health_check",
                Path(bare_home),
                # It calls no outside service, as under `serve`.
                QUIET
                | {"LANGFLOW_CONFIG_DIR": bare_home, "LANGFLOW_SAVE_DB_IN_CONFIG_DIR": "true"}
                | {"LANGFLOW_KNOWLEDGE_BASES_DIR": bare_home, "LANGFLOW_AUTO_LOGIN": "true"},
            ),
            "citewell serve": (
                [sys.executable, "-m", "citewell", "serve"],
                "/v1/health",
                Path(home),
                {"CITEWELL_HOME": home},
            ),
        }
        _first, *timed = [[time_start(*server) for server in servers.values()] for _ in range(rounds + 1)]
    medians = [
        [median(figure) for figure in zip(*starts, strict=True)] for starts in zip(*timed, strict=True)
    ]
    print("| | Ready, s | CPU s |\n| --- | --: | --: |")
    for name, (wall, cpu) in zip(servers, medians, strict=True):
        print(f"| {name} | {wall:.1f} | {cpu:.1f} |")
    print("| Ratio |", *(f"{ours / bare:.2f} |" for bare, ours in zip(*medians, strict=True)))


if __name__ == "__main__":
    main()
