"""Claude, through litellm: its signed reasoning, and the lists that litellm would fetch for it."""

from citewell.agent.calls import calls_in, tool_schema
from citewell.agent.scratchpad import Observation, Round, Scratchpad
from citewell.records import Generation
from tests.models.chat_servers import RUN, claude

THINKING = (
    {"type": "thinking", "thinking": ""},
    {"type": "thinking_delta", "thinking": "I will "},
    {"type": "thinking_delta", "thinking": "search."},
    {"type": "signature_delta", "signature": "signed"},
)
CALL = (
    {"type": "tool_use", "id": "toolu_1", "name": "web_search", "input": {}},
    {"type": "input_json_delta", "partial_json": '{"query": "tower"}'},
)


async def test_signed_reasoning_goes_back_until_an_earlier_message_changes(serve, chat, monkeypatch):
    proxy, server = serve(), serve({"/v1/messages": claude(THINKING, CALL)})
    monkeypatch.setenv("https_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    model, pad = chat(server, "anthropic/claude-sonnet-5-5", ""), Scratchpad(RUN, 1200)
    for _ in range(4):
        prompt = pad.prompt()
        reply = await model.reply(prompt, Generation(), tools=[tool_schema("web_search")])
        pad.rounds.append(Round([Observation(calls_in(reply)[0], "word " * 400, "word")], reply, prompt))

    def thoughts(call):
        turns = [turn["content"] for turn in call.json["messages"] if turn["role"] == "assistant"]
        return [block for turn in turns for block in turn if block["type"] == "thinking"]

    signed = {"type": "thinking", "thinking": "I will search.", "signature": "signed"}
    # The fourth prompt has only a digest of the first result, which comes after the first turn.
    assert [thoughts(call) for call in server.calls] == [[], [signed], [signed] * 2, [signed]]
    assert proxy.calls == []
