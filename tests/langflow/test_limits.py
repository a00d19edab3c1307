"""LangFlow's own route for runs under load, and when a run is cut short."""

import json
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
from lfx.graph.flow_builder import remove_component

from citewell.settings import Settings
from tests.langflow_server import set_field, shipped
from tests.operations.processes import wait_until
from tests.servers import Reply, model_reply
from tests.world import QUESTION, answer_from_evidence

ASKED = {"query": QUESTION, "return_related_questions": False}


def test_runs_past_the_limit_are_refused_and_reach_no_model(langflow, world):
    limit, resumed = Settings.model_fields["max_runs"].default, threading.Event()
    world.script = lambda request: resumed.wait(300) and answer_from_evidence(request)
    with ThreadPoolExecutor(limit + 8) as pool:
        calls = [pool.submit(langflow.post_run, "basic-sonar", ASKED) for _ in range(limit + 8)]
        try:
            wait_until(lambda: sum(call.done() for call in calls) + len(world.prompts) == len(calls))
        finally:
            resumed.set()
    assert sorted(call.result().status_code for call in calls) == [200] * limit + [429] * 8
    assert len(world.prompts) == limit


def test_a_plain_call_ends_when_its_caller_leaves(langflow, world):
    hung_up = threading.Event()

    def endless():
        try:
            yield from model_reply("The lamp turns. " * 2000, pause=0.05).body
        except GeneratorExit:
            hung_up.set()

    world.script = lambda request: Reply(endless(), content_type="text/event-stream")
    request = f"POST /api/v1/run/basic-sonar HTTP/1.1\r\nHost: 127.0.0.1\r\nx-api-key: {langflow.key}\r\n"
    body = json.dumps({"input_value": json.dumps(ASKED)})
    with socket.create_connection(("127.0.0.1", httpx.URL(langflow.url).port)) as caller:
        caller.sendall(
            f"{request}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        wait_until(lambda: world.prompts)
    assert hung_up.wait(30)


def test_what_has_streamed_is_stored_with_a_label_in_case_the_server_dies(langflow, world):
    resumed, session = threading.Event(), uuid.uuid4().hex

    def stalling():
        yield from list(model_reply("The lamp turns once in every twenty seconds of the night.").body)[:12]
        resumed.wait(300)

    def stored():
        return langflow.client.get("/api/v1/monitor/messages", params={"session_id": session}).text

    world.script = lambda request: Reply(stalling(), content_type="text/event-stream")
    body = {"input_value": json.dumps(ASKED), "session_id": session}
    with langflow.client.stream("POST", "/api/v1/run/basic-sonar?stream=true", json=body):
        try:
            wait_until(lambda: "The lamp turns" in stored(), 30)
            assert "cut off" in stored()
        finally:
            resumed.set()


def test_a_webhooks_run_counts_until_it_ends(langflow, world):
    limit, resumed = Settings.model_fields["max_runs"].default, threading.Event()
    world.script = lambda request: resumed.wait(300) and answer_from_evidence(request)
    flow = shipped("basic-sonar")
    remove_component(flow, "ChatInput-citewell")
    set_field(flow, "RequestParser", "question", json.dumps(ASKED))
    hook = f"/api/v1/webhook/{langflow.save(flow)}"
    finished = langflow.log.read_text().count(" seconds=")
    try:
        statuses = [langflow.client.post(hook, json={}).status_code for _ in range(limit + 1)]
    finally:
        resumed.set()
    assert statuses == [202] * limit + [429]
    wait_until(lambda: langflow.log.read_text().count(" seconds=") == finished + limit, 120)
    wait_until(lambda: langflow.post_run("basic-sonar", ASKED).is_success, 30)
