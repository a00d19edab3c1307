"""What earlier releases stored still opens. `save.py` makes a release's files."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from uuid import UUID

import pytest

from citewell.engine import start_run
from citewell.reading.library.library import Library
from citewell.search.find import find_results
from tests.ask_page.reader import paths_of, post_question
from tests.releases.save import RELEASES, database_of, write_documents
from tests.world import FACT, PAGES, QUESTION


def kept(*names):
    paths = [path for name in names for path in sorted(RELEASES.glob(f"*/{name}"))]
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def restore(langflow, path):
    """Give the rows and the file to this server's administrator, and make the run a recent one."""
    user, text = langflow.client.get("/api/v1/users/whoami").json()["id"], path.read_text()
    former = json.loads(text)["user"]
    stored = json.loads(text.replace(former, user).replace(UUID(former).hex, UUID(user).hex))
    for job in stored["rows"]["job"]:
        job["created_timestamp"] = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
    with database_of(langflow) as database, database:
        for table, rows in stored["rows"].items():
            names, places = ", ".join(rows[0]), ", ".join(f":{name}" for name in rows[0])
            database.executemany(f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({places})", rows)
    (langflow.home / "langflow" / user).mkdir(exist_ok=True)
    (langflow.home / "langflow" / user / stored["file"]).write_text(FACT)
    return stored


@kept("planner-reranker-citations.json", "deep-research.json")
def test_a_saved_flow_gives_a_checked_answer(langflow, world, path):
    flow = langflow.save(json.loads(path.read_bytes()))
    response = json.loads(langflow.run(flow, {"query": QUESTION})["text"])
    assert FACT[:-1] in response["answer"]
    assert {claim["status"] for claim in response["claims"]} == {"supported"}


@kept("stored.json")
def test_a_thread_opens_with_its_file_and_goes_on(langflow, world, path):
    thread = restore(langflow, path)["thread"]
    page = langflow.client.get(thread).raise_for_status().text
    assert PAGES["/ferry"][1][:-1] in page
    assert page.count("1 of 1 claim confirmed") == 2
    _, last_turn = paths_of(page[page.rindex("<article") :])
    assert "Open the original" in langflow.client.get(f"{last_turn}/documents/1.1").text
    assert FACT[:-1] in post_question(langflow.client, "When was that lighthouse completed?", thread)
    assert "Orla ferry take" in str(world.model.calls)


@kept("stored.json")
def test_a_stored_response_is_retrieved_and_followed_up(langflow, world, path):
    name = restore(langflow, path)["response"]
    reply = langflow.client.get(f"/v1/responses/{name}").raise_for_status().json()
    assert reply["output"][-1]["content"][0]["text"] == f"{FACT[:-1]} [1]."
    body = {"input": "Who was its last keeper?", "model": "sonar", "previous_response_id": name}
    langflow.client.post("/v1/responses", json=body).raise_for_status()
    assert QUESTION in str(world.prompts)


@kept("index.sqlite")
async def test_an_index_is_taken_over_and_brought_up_to_date(make_context, tmp_path, path):
    write_documents(folder := tmp_path / "folder")
    (folder / "keepers.md").unlink()
    context = make_context(folder=folder)
    index = context.runtime.get(Library).database
    with index.open() as fresh, closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as old:
        schemas = [{sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")} for db in (fresh, old)]
    assert schemas[0] == schemas[1], "Users' indexes will be built anew: say so in the changelog."
    index.discard()
    shutil.copy(path, index.path)
    urls = [result.url for result in (await find_results(start_run(QUESTION), context)).results]
    assert urls[0] == "folder:///lighthouse.md"
    assert "folder:///keepers.md" not in urls
