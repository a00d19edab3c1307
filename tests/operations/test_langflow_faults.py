"""What happens when LangFlow itself refuses, fails or crashes."""

import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from citewell.langflow.importing import shipped_flows
from tests.api.wire import CHAT, chat, ok
from tests.ask_page.reader import paths_of, post_question
from tests.langflow_server import MAIN, LangFlowServer, set_field, shipped
from tests.operations.processes import interrupted_run
from tests.world import FACT, QUESTION

OWN = {
    "CITEWELL_LOCAL_MODELS": "false",
    "LANGFLOW_AUTHZ_ENABLED": "true",
    "PYTHONPATH": str(Path(__file__).parents[2]),
}


@pytest.fixture(scope="module")
def server(lasting_world, tmp_path_factory):
    home = tmp_path_factory.mktemp("refusing")
    (home / "langflow").mkdir()
    plugin = '[services]\nauthorization_service = "tests.operations.authorization:Switch"\n'
    (home / "langflow" / "lfx.toml").write_text(plugin)
    with closing(LangFlowServer(home, lasting_world.environment | OWN)) as server:
        yield server


def outcome_of(reply):
    return reply.status_code, reply.json()["error"]["type"], reply.headers["x-should-retry"]


def test_a_key_that_may_not_run_the_flow_is_refused(server, world):
    (server.home / "forbidden").touch()
    reply = server.client.post(CHAT, json=chat())
    (server.home / "forbidden").unlink()
    assert outcome_of(reply) == (403, "permission_error", "false")
    assert world.queries == []


@pytest.mark.parametrize("table", ["user", "flow", "job"])
def test_a_database_that_fails_at_any_step_may_be_tried_again(server, world, table):
    [path] = (server.home / "langflow").glob("*.db")
    with closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute(f"ALTER TABLE {table} RENAME TO away")
        reply, health = server.client.post(CHAT, json=chat()), server.client.get("/v1/health")
        database.execute(f"ALTER TABLE away RENAME TO {table}")
    assert outcome_of(reply) == (503, "unavailable", "true")
    assert health.is_success
    ok(server.client.post(CHAT, json=chat()))


def test_credentials_edits_keys_and_threads_survive_a_crash_in_mid_run(server, world):
    """It kills the module's server, so it comes last."""
    before, edited = server, shipped()
    set_field(edited, "URLSelector", "max_pages", 3)
    before.client.put(f"/api/v1/flows/{edited['id']}", json=edited).raise_for_status()
    users_key = before.new_user_key()
    with before.login(before.credentials["username"], before.credentials["password"]) as session:
        login = {"Authorization": session.headers["Authorization"]}
    files = {"files": ("tower.txt", FACT.encode())}
    thread, turn = paths_of(post_question(before.client, QUESTION, files=files, search_scope="documents"))
    shown = before.client.get(thread).text
    with interrupted_run(before, world):
        before.process.kill()

    # The key is left over from `citewell flows import`.
    environment = world.environment | OWN | {"LANGFLOW_API_KEY": users_key, "CITEWELL_MODEL": ""}
    with closing(LangFlowServer(before.home, environment)) as after:
        assert after.client.get(thread).text == shown
        assert "Open the original" in after.client.get(f"{turn}/documents/1.1").text
        assert "citewell setup" in after.client.get("/ask").text
        assert "citewell setup" in post_question(after.client, QUESTION)
        assert after.credentials == before.credentials
        assert after.key not in after.log.read_text()
        assert httpx.get(f"{after.url}/api/v1/users/whoami", headers=login).is_success
        assert after.client_for(users_key).get("/api/v1/users/whoami").json()["is_superuser"] is False
        for flow in shipped_flows():
            saved = after.client.get(f"/api/v1/flows/{flow['id']}").json()
            assert saved["data"] == (edited if flow["id"] == edited["id"] else flow)["data"]
        assert FACT[:-1] in after.run(MAIN, QUESTION)["text"]
