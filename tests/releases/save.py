"""Keep what this release stores, for the tests of later ones: python -m tests.releases.save"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from benchmarks.serving import link_models
from tests.ask_page.reader import paths_of, post_question
from tests.langflow_server import MAIN, LangFlowServer
from tests.world import FACT, PAGES, QUESTION, World

RELEASES = Path(__file__).parent
DOCUMENTS = {f"{path[1:]}.md": "# " + "\n\n".join(page) for path, page in PAGES.items()}


def write_documents(folder):
    folder.mkdir()
    for name, text in DOCUMENTS.items():
        (folder / name).write_text(text)


def database_of(server):
    return closing(sqlite3.connect(server.home / "langflow" / "langflow.db", timeout=60))


def save_flows(release):
    for endpoint in (MAIN, "deep-research"):
        shutil.copy(RELEASES.parents[1] / "flows" / f"{endpoint}.json", release)


def save_thread_and_run(server, release):
    """A thread of two turns, the second about a file, and a stored response, as LangFlow's rows."""
    thread, _ = paths_of(post_question(server.client, "How long does the Orla ferry take?"))
    post_question(server.client, QUESTION, thread, files={"files": ("tower.txt", FACT.encode())})
    body = {"input": QUESTION, "model": "sonar-pro", "store": True}
    reply = server.client.post("/v1/responses", json=body).raise_for_status().json()
    with database_of(server) as database:
        database.row_factory = sqlite3.Row
        queries = {
            "message": "SELECT * FROM message",
            "job": "SELECT * FROM job WHERE asset_type LIKE 'citewell%'",
        }
        rows = {table: list(map(dict, database.execute(query))) for table, query in queries.items()}
    [upload] = server.home.glob("langflow/*/*tower.txt")
    stored = {"thread": thread, "response": reply["id"], "user": upload.parent.name, "file": upload.name}
    (release / "stored.json").write_text(json.dumps(stored | {"rows": rows}, indent=1) + "\n")


def save_index(home, release):
    write_documents(home / "folder")
    settings = {"HOME": str(home), "FOLDER": str(home / "folder"), "LOCAL_MODELS": "false"}
    environment = os.environ | {f"CITEWELL_{name}": value for name, value in settings.items()}
    subprocess.run([sys.executable, "-m", "citewell", "index"], env=environment, cwd=home, check=True)
    (release / "index.sqlite").unlink(missing_ok=True)
    with closing(sqlite3.connect(next(home.glob("indexes/*.sqlite")))) as index:
        index.execute("VACUUM INTO ?", [str(release / "index.sqlite")])


def main():
    release = RELEASES / version("lfx-citewell")
    release.mkdir(exist_ok=True)
    save_flows(release)
    with tempfile.TemporaryDirectory() as home, closing(World()) as world:
        link_models(Path(home))
        with closing(LangFlowServer(Path(home), world.environment)) as server:
            save_thread_and_run(server, release)
        save_index(Path(home), release)


if __name__ == "__main__":
    main()
