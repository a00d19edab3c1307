"""What one caller of a server must never get from another, and what a shared flow's visitors may reach."""

import json
import uuid
from pathlib import Path

import httpx
import pytest

from citewell.errors import BadRequest
from citewell.reading.read import read_pages
from citewell.records import Request, Run
from citewell.search.find import find_results
from citewell.stage import Context
from tests.langflow_server import MAIN, node_of, shipped
from tests.world import QUESTION

SALARY = "81,500"
SECRET = "The vault opens with the word Quillfeather."
FIRST_RELEASE = json.loads((Path(__file__).parents[1] / f"releases/0.1.0/{MAIN}.json").read_bytes())


def saved(langflow, flow, **more):
    body = {"name": uuid.uuid4().hex, "data": flow["data"], **more}
    return langflow.client.post("/api/v1/flows/", json=body).raise_for_status().json()["id"]


def frozen(flow):
    flow = json.loads(json.dumps(flow))
    node_of(flow, "WebpageReader")["data"]["node"]["frozen"] = True
    return flow


def upload_secret(langflow, flow_id):
    sent = langflow.client.post(f"/api/v1/files/upload/{flow_id}", files={"file": ("vault.txt", SECRET)})
    return sent.raise_for_status().json()["file_path"]


def workflow(client, flow_id, question, route="/api/v2/workflows", **more):
    """What the playground sends, and all that comes back."""
    text = question if isinstance(question, str) else json.dumps(question)
    return client.post(route, json={"flow_id": flow_id, "input_value": text, "mode": "stream", **more}).text


def visit(langflow, flow_id, question, **more):
    with httpx.Client(base_url=langflow.url, cookies={"client_id": uuid.uuid4().hex}, timeout=120) as visitor:
        return workflow(visitor, flow_id, question, "/api/v2/workflows/public", **more)


def call_tool(langflow, flow_id, tool):
    project = langflow.client.get(f"/api/v1/flows/{flow_id}").json()["folder_id"]
    arguments = {"name": tool, "arguments": {"input_value": QUESTION}}
    return langflow.client.post(
        f"/api/v1/mcp/project/{project}/streamable",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments},
        headers={"accept": "application/json, text/event-stream"},
    ).text


@pytest.fixture
def owner(langflow):
    with langflow.login(langflow.credentials["username"], langflow.credentials["password"]) as client:
        yield client


def test_a_frozen_node_replays_only_on_its_own_canvas_and_in_its_own_chat(langflow, world, owner):
    tool = f"tool_{uuid.uuid4().hex[:8]}"
    flow_id = saved(langflow, frozen(FIRST_RELEASE), mcp_enabled=True, action_name=tool)
    other_id = saved(langflow, frozen(FIRST_RELEASE))
    files = [upload_secret(langflow, flow_id)]
    assert SECRET in workflow(owner, flow_id, "What opens the vault?", files=files, session_id="mine")
    assert SECRET in workflow(owner, flow_id, QUESTION, session_id="mine")

    replies = [
        workflow(owner, flow_id, QUESTION, session_id="another"),
        workflow(owner, other_id, QUESTION, session_id="mine"),
        workflow(langflow.client, flow_id, QUESTION, session_id="mine"),
        langflow.post_run(flow_id, QUESTION).text,
        langflow.client.post("/api/v1/responses", json={"model": flow_id, "input": QUESTION}).text,
        call_tool(langflow, flow_id, tool),
    ]
    assert [("47 metres" in reply, SECRET in reply) for reply in replies] == [(True, False)] * len(replies)


def test_a_call_by_key_leaves_nothing_for_a_frozen_node_to_replay(langflow, world, owner):
    flow_id = saved(langflow, frozen(shipped()))
    tweaks = {"ChatInput-citewell": {"files": [upload_secret(langflow, shipped()["id"])]}}
    assert SECRET in langflow.post_run(MAIN, "What opens the vault?", tweaks=tweaks).text
    for reply in (langflow.post_run(flow_id, QUESTION).text, workflow(owner, flow_id, QUESTION)):
        assert "47 metres" in reply
        assert SECRET not in reply


@pytest.mark.parametrize("endpoint", [MAIN, "agent-runs", "visual-crawler", "web-search-tools"])
def test_a_visitor_cannot_open_the_folder(langflow, world, endpoint):
    flow_id, url = saved(langflow, shipped(endpoint), access_type="PUBLIC"), "folder:///payroll.md"
    asked = {"query": "What is the salary of the harbour master?", "urls": [url]}
    if endpoint == "web-search-tools":
        asked = {"tool": "open_url", "arguments": {"url": url, "question": asked["query"]}}
    assert SALARY in langflow.post_run(flow_id, asked).text
    world.reset()
    reply = visit(langflow, flow_id, asked)
    assert SALARY not in reply + str([call.body for call in world.model.calls])
    assert "No folder is shared" in reply


def test_a_visitor_reaches_neither_the_owners_upload_nor_the_documents_routes(langflow, world):
    flow_id = saved(langflow, shipped(), access_type="PUBLIC")
    path = upload_secret(langflow, flow_id)
    reply = visit(langflow, flow_id, "What opens the vault?", files=[path])
    assert SECRET not in reply + str(world.prompts)
    assert "cannot attach files" in reply
    for route, text in {f"/documents/upload/{path}": SECRET, "/documents/folder/payroll.md": SALARY}.items():
        assert text in langflow.client.get(route).text
        assert httpx.get(langflow.url + route).status_code == 404
    assert langflow.client.get("/documents/folder/%2E%2E/home0/credentials.json").status_code == 404


@pytest.mark.parametrize("is_shared", [False, True])
async def test_visitors_search_and_read_the_folder_only_if_it_is_shared(
    make_context, world, tmp_path, is_shared
):
    (folder := tmp_path / "documents").mkdir()
    (folder / "payroll.md").write_text(f"The salary of the harbour master is {SALARY} crowns.")
    operator = make_context(folder=folder, searxng_url=world.search.url, share_folder=is_shared)
    visitor, question = Context(operator.runtime.for_visitors()), "What is the salary of the harbour master?"
    run = Run(request=Request(query=question, urls=["folder:///payroll.md"]), question=question)
    assert SALARY in str((await find_results(run, operator)).results)
    assert (SALARY in str((await find_results(run, visitor)).results)) == is_shared
    assert (SALARY in (await read_pages(run, visitor)).model_dump_json()) == is_shared


async def test_a_visitor_of_a_server_with_only_a_folder_is_refused_and_not_sent_to_the_web(
    make_context, tmp_path
):
    visitor = Context(make_context(folder=tmp_path).runtime.for_visitors())
    with pytest.raises(BadRequest, match="not shared with visitors"):
        await find_results(Run(request=Request(query=QUESTION), question=QUESTION), visitor)
