"""Background and stored runs, through Perplexity's own client."""

import base64
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import perplexity
import pytest

from tests.api.wire import ANSWER, MESSAGES
from tests.operations.processes import wait_until
from tests.servers import Reply
from tests.world import QUESTION


@pytest.fixture
def sdk(langflow, world):
    with perplexity.Perplexity(base_url=langflow.url, api_key=langflow.key, max_retries=0) as client:
        yield client


@pytest.fixture
def database(langflow):
    with closing(sqlite3.connect(next(langflow.home.rglob("langflow.db")), timeout=30)) as connection:
        yield connection


def ended(sdk, response_id):
    wait_until(lambda: sdk.responses.retrieve(response_id).status != "in_progress")
    return sdk.responses.retrieve(response_id)


def text_of(response):
    return response.output[-1].content[0].text


def stalled(sdk, world):
    """A background run that has reached a model which says nothing."""
    world.script = lambda request: Reply(delay=300)
    started = sdk.responses.create(input=QUESTION, model="sonar", background=True)
    wait_until(lambda: world.prompts)
    return started


def test_a_background_response_is_polled_by_its_owner_alone(sdk, langflow):
    started = sdk.responses.create(input=QUESTION, model="sonar", background=True)
    assert (started.status, started.output) == ("in_progress", [])

    done = ended(sdk, started.id)
    assert (done.id, done.status, text_of(done)) == (started.id, "completed", ANSWER)
    stranger = sdk.with_options(api_key=langflow.new_user_key())
    for attempt in (stranger.responses.retrieve, stranger.responses.cancel):
        with pytest.raises(perplexity.NotFoundError, match="no stored run"):
            attempt(started.id)
    with pytest.raises(perplexity.NotFoundError):
        stranger.responses.create(input="And its keepers?", previous_response_id=started.id)
    with pytest.raises(perplexity.BadRequestError, match="has completed"):
        sdk.responses.cancel(started.id)
    assert langflow.client.delete(f"/v1/responses/{started.id}").json()["deleted"]
    with pytest.raises(perplexity.NotFoundError):
        sdk.responses.retrieve(started.id)


def test_a_background_response_is_cancelled(sdk, world):
    started = stalled(sdk, world)

    cancelled = sdk.responses.cancel(started.id)
    assert (cancelled.response_id, cancelled.status) == (started.id, "cancelling")
    assert ended(sdk, started.id).status == "cancelled"
    with pytest.raises(perplexity.BadRequestError, match="is cancelled"):
        sdk.responses.create(input="Why?", previous_response_id=started.id)


def test_a_background_stream_outlives_its_connection(sdk):
    with sdk.responses.create(input=QUESTION, model="sonar", background=True, stream=True) as stream:
        response_id = next(iter(stream)).response.id

    assert text_of(ended(sdk, response_id)) == ANSWER


def test_a_failed_background_run_keeps_its_cause_and_bad_input_starts_none(sdk, world):
    world.script = lambda request: Reply("No such model", 404)
    failed = ended(sdk, sdk.responses.create(input=QUESTION, model="sonar", background=True).id)

    assert (failed.status, failed.error.type) == ("failed", "model_failed")
    with pytest.raises(perplexity.NotFoundError, match="no model or saved flow"):
        sdk.responses.create(input=QUESTION, model="unheard-of", background=True)


def test_a_stored_response_is_followed_up_with_its_file(sdk, world):
    note = base64.b64encode(b"The boathouse key is under the third slate. It opens the gate too.").decode()
    parts = [
        {"type": "input_text", "text": "Where is the key?"},
        {"type": "input_file", "filename": "note.txt", "file_data": note},
    ]
    first = sdk.responses.create(
        input=[{"type": "message", "role": "user", "content": parts}], model="sonar", store=True
    )
    sdk.responses.create(input="What else does this file say?", model="sonar", previous_response_id=first.id)

    _, asked, answered, last = world.prompts[-1]
    assert ("Where is the key?" in asked["content"], answered["role"]) == (True, "assistant")
    assert "It opens the gate too." in last["content"]


def test_a_plain_call_stores_nothing(sdk, database):
    plain = sdk.responses.create(input=QUESTION, model="sonar")

    with pytest.raises(perplexity.NotFoundError, match="background or store"):
        sdk.responses.retrieve(plain.id)
    assert not database.execute(
        "SELECT 1 FROM job WHERE job_id = ?", [plain.id.removeprefix("resp_")]
    ).fetchall()


def test_an_expired_run_is_unknown_and_then_deleted(sdk, database):
    old = sdk.responses.create(input=QUESTION, model="sonar", store=True).id.removeprefix("resp_")
    with database:
        database.execute(
            "UPDATE job SET created_timestamp = datetime('now', '-8 days') WHERE job_id = ?", [old]
        )

    with pytest.raises(perplexity.NotFoundError, match="kept for 7 days"):
        sdk.responses.retrieve(f"resp_{old}")
    sdk.responses.create(input=QUESTION, model="sonar", store=True)
    assert not database.execute("SELECT 1 FROM job WHERE job_id = ?", [old]).fetchall()


def test_a_run_whose_worker_gives_no_sign_of_life_has_failed(sdk, langflow, world, database):
    started = stalled(sdk, world)
    silent = "UPDATE job SET job_metadata = json_remove(job_metadata, '$.heartbeat_at') WHERE job_id = ?"
    with database:
        database.execute(silent, [started.id.removeprefix("resp_")])

    lost = sdk.responses.retrieve(started.id)
    assert (lost.status, lost.error.type) == ("failed", "worker_lost")
    langflow.client.delete(f"/v1/responses/{started.id}").raise_for_status()


def test_async_chat(sdk):
    chats, request = sdk.async_.chat.completions, {"model": "sonar", "messages": MESSAGES}
    started = chats.create(request=request, idempotency_key="once")

    assert chats.create(request=request, idempotency_key="once").id == started.id
    wait_until(lambda: chats.get(started.id).status == "COMPLETED")
    assert chats.get(started.id).response.choices[0].message.content == ANSWER
    assert (started.id, "COMPLETED") in [(each.id, each.status) for each in chats.list().requests]


def test_requests_that_come_together_with_one_key_start_one_run(sdk, langflow, world):
    def start(client):
        request = {"model": "sonar", "messages": MESSAGES}
        return client.async_.chat.completions.create(request=request, idempotency_key="together").id

    with ThreadPoolExecutor(6) as pool:
        [run_id] = set(pool.map(start, [sdk] * 6))

    wait_until(lambda: sdk.async_.chat.completions.get(run_id).status == "COMPLETED")
    assert len(world.prompts) == 1
    # The key is no way to another user's run. This user has no flow to start one of their own.
    with pytest.raises(perplexity.NotFoundError, match="has no flow"):
        start(sdk.with_options(api_key=langflow.new_user_key()))
