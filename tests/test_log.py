import logging

import pytest

from citewell.errors import CitewellError
from tests.servers import Reply, json_reply
from tests.world import FACT, QUESTION


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "citewell")
    return lambda: [record.getMessage() for record in caplog.records if record.name == "citewell.runs"]


def echo_prompt(request):
    return json_reply({"error": {"message": f"Cannot use: {FACT} {QUESTION}"}}, 422)


async def test_a_run_has_one_line_that_counts_its_unread_pages(engine, world, logged):
    world.sites[2].routes["/ferry"] = Reply("Forbidden", 403)
    await engine.ask(QUESTION, flow="basic-sonar")
    [line] = logged()
    assert line.startswith("flow='basic-sonar' seconds=")
    assert "results=3 pages=2 unread=http_error:1 tokens=" in line


async def test_a_failed_search_is_logged_with_its_cause(engine, world, logged):
    world.search.routes["/search"] = Reply("Forbidden", 403)
    with pytest.raises(CitewellError):
        await engine.ask(QUESTION)
    assert "failed in Search Provider: SearchFailed: " in logged()[-1]
    assert "searxng" in logged()[0].lower()


async def test_a_model_that_repeats_its_prompt_puts_none_of_it_in_the_log(engine, world, logged):
    world.script = echo_prompt
    with pytest.raises(CitewellError, match="47 metres"):
        await engine.ask(QUESTION, flow="basic-sonar", return_related_questions=False)
    assert logged() == [
        "The model openai/scripted failed: HTTP 422.",
        "flow='basic-sonar' failed in Answer LLM: ModelFailed",
    ]


def test_the_servers_log_has_the_runs_and_no_text_or_key(langflow, world):
    start = len(langflow.log.read_text())
    langflow.run("basic-sonar", QUESTION)
    world.script = echo_prompt
    assert langflow.post_run("basic-sonar", QUESTION).is_server_error
    log = langflow.log.read_text()[start:]
    assert log.count(" seconds=") == log.count("failed in Answer LLM") == 1
    assert not any(secret in log for secret in ("Varn", langflow.key, "must-stay-secret")), log


async def test_a_provider_that_repeats_the_query_puts_none_of_it_in_the_log(engine, world, logged):
    world.search.routes["/search"] = Reply(f"Cannot search for {QUESTION * 9}", 422)
    with pytest.raises(CitewellError, match="Varn"):
        await engine.ask(QUESTION)
    assert ("HTTP 422" in logged()[0], "Varn" in "".join(logged())) == (True, False)


async def test_prose_in_place_of_json_is_kept_out_of_the_log(engine, world, logged):
    world.script = lambda request: FACT
    with pytest.raises(CitewellError, match="47 metres"):
        await engine.ask(QUESTION, flow="basic-sonar", response_format={"type": "json_object"})
    assert ("not the JSON" in logged()[-1], "Varn" in "".join(logged())) == (True, False)
