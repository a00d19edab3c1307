"""Ollama, llama.cpp and LM Studio: small windows, slow replies, one slot and cold starts."""

import asyncio
import threading

import pytest

from citewell.errors import ModelFailed
from citewell.records import Generation
from citewell.warmup import Warmup
from tests.models.chat_servers import ANSWER, FACT, HELLO, Ollama, llama_cpp, lm_studio, sent, stream
from tests.runs import run_with_evidence
from tests.servers import Reply, json_reply, model_routes

LONG = run_with_evidence({"https://a.example/": [f"{FACT}. " * 600]})
RELATED = "Who built the lighthouse?"


@pytest.fixture
def ollama(serve, chat):
    def start(mock, **settings):
        mock.server = serve(mock.routes)
        return chat(mock.server, "ollama_chat/llama3.2", "", **settings)

    return start


@pytest.mark.parametrize(("name", "path"), [("ollama_chat", ""), ("ollama", "/"), ("openai", "/v1")])
async def test_ollama_reads_a_long_prompt_whole_and_is_loaded_once(serve, chat, answer, name, path):
    mock = Ollama()
    server = serve(mock.routes)
    model = chat(server, f"{name}/llama3.2", path)
    await model.side_call(HELLO, max_tokens=9, seconds=30, schema={"type": "object"})
    run = await answer(model, LONG)
    assert (run.answer, run.warnings, mock.loads, model.window) == (ANSWER, [], [16_384], 16_384)
    assert run.usage.prompt_tokens > 6000
    plan, written = sent(server)
    assert (plan["format"], written["truncate"], written["shift"]) == ({"type": "object"}, False, False)


async def test_a_prompt_is_never_cut_in_silence(ollama, answer):
    with pytest.raises(ModelFailed, match=r"window of .* is 4,096. Lower evidence_tokens"):
        await answer(ollama(Ollama(), model_window=4096), LONG)
    assert "read only 2,051 of about" in (await answer(ollama(Ollama(is_old=True)), LONG)).warnings[0]


async def test_ollama_thinks_for_the_answer_and_not_for_a_plan(ollama, answer):
    mock = Ollama(lambda request: [{"thinking": "Hmm."}, {"content": f"{ANSWER}\u2028"}], thinks=True)
    model = ollama(mock, model_parameters={"keep_alive": "1h", "options": {"num_gpu": 0}})
    await model.side_call(HELLO, max_tokens=9, seconds=30)
    assert (await answer(model, asked={"max_tokens": 300})).answer == ANSWER
    plan, written = sent(mock.server)
    assert (plan["think"], "think" in written, written["keep_alive"]) == (False, False, "1h")
    assert (written["options"]["num_predict"] > 10_000, written["options"]["num_gpu"]) == (True, 0)


async def test_tools_go_to_ollama_and_back_in_its_own_form(ollama):
    calls = [{"function": {"name": "web_search", "arguments": {"query": query}}} for query in "ab"]
    mock = Ollama(lambda request: [{"tool_calls": calls}])
    call = {"id": "c", "type": "function", "function": {"name": "web_search", "arguments": '{"query": "a"}'}}
    turns = [
        {"role": "assistant", "content": "", "reasoning_content": "Hmm.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Found."},
    ]
    reply = await ollama(mock).reply(HELLO + turns, Generation(), tools=[{"type": "function"}])
    assert [call.arguments for call in reply.tool_calls] == ['{"query": "a"}', '{"query": "b"}']
    assert sent(mock.server)[0]["messages"][1:] == [
        {"role": "assistant", "content": "", "thinking": "Hmm.", "tool_calls": calls[:1]},
        {"role": "tool", "content": "Found.", "tool_name": "web_search"},
    ]


async def test_a_model_is_loaded_at_the_start_and_outside_any_deadline(ollama):
    mock = Ollama()
    await ollama(mock).runtime.get(Warmup).wait()
    assert (mock.loads, sent(mock.server)) == ([16_384], [])
    cold = ollama(Ollama(load_seconds=1.5), model_tokens_per_second=100)
    assert (await cold.side_call(HELLO, max_tokens=99, seconds=1)).text == ANSWER


async def test_a_server_that_is_still_loading_is_asked_again(serve, chat):
    routes = llama_cpp(lambda request: ANSWER)
    server = serve({"*": json_reply({"error": {"message": "Loading model"}}, 503)})
    model = chat(server)
    await model.prepare()
    server.routes = routes
    await model.prepare()
    assert model.window == 4096


@pytest.mark.parametrize("routes", [llama_cpp, lm_studio])
async def test_a_local_server_tells_its_window_and_gets_longer_deadlines(serve, chat, routes):
    server = serve(routes(lambda request: ANSWER))
    model = chat(server)
    await model.prepare()
    assert (model.window, await model.time_limit(60, 60), await model.time_limit(5, 60)) == (4096, 450, 5)
    server.routes |= model_routes(
        lambda request: Reply(stream(ANSWER).body, 200, "text/event-stream", delay=1)
    )
    assert (await model.side_call(HELLO, max_tokens=99, seconds=0.9)).text == ANSWER


async def test_deadlines_follow_the_speed_that_is_measured(serve, chat, answer):
    model = chat(serve(model_routes(lambda request: stream("It ", "is ", "47.", pause=0.3))))
    assert model.slowness == 1
    await answer(model)
    assert model.slowness > 5


async def test_related_questions_follow_the_answer_on_one_slot(ollama, answer):
    mock = Ollama(lambda request: RELATED if "follow-up" in str(request) else ANSWER)
    run = await answer(ollama(mock, model_tokens_per_second=50), related_questions=True)
    assert run.related_questions == [RELATED]
    slow = Ollama()
    await answer(ollama(slow, model_tokens_per_second=5), related_questions=True)
    assert len(sent(slow.server)) == 1


async def test_a_side_call_waits_for_the_answer_on_one_slot(serve, chat, answer):
    writing, may_end = threading.Event(), threading.Event()

    def script(request):
        writing.set()
        may_end.wait(30)
        return ANSWER

    server = serve(llama_cpp(script))
    model = chat(server)
    answering = asyncio.create_task(answer(model))
    await asyncio.to_thread(writing.wait, 30)
    aside = asyncio.create_task(model.side_call(HELLO, max_tokens=99, seconds=30))
    await asyncio.sleep(0.3)
    assert len(sent(server)) == 1
    may_end.set()
    assert (await answering).answer == (await aside).text == ANSWER
    assert sent(server)[1]["chat_template_kwargs"] == {"enable_thinking": False}
