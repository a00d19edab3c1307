"""What Open WebUI and LibreChat send and read, on a real LangFlow."""

import pytest
from openai import OpenAI

from citewell.api.housekeeping import Housekeeping
from citewell.errors import ApiError
from tests.api.wire import ANSWER, CHAT, MESSAGES, chat, data_of, ok, streamed_text, text_of

TALK = "USER: Is sertraline safe for my daughter?\nASSISTANT: Ask her doctor."
# These keep the frame of each front end's default prompt, and leave out its guidelines.
TITLE = f"### Task:\nGenerate a concise title.\n### Chat History:\n<chat_history>\n{TALK}\n</chat_history>"
DOCUMENTS = f'### Task:\nUse the context.\n<context>\n<source id="1">{TALK}</source>\n</context>\nIs it safe?'
LIBRECHAT = (
    "Provide a concise, 5-word-or-less title for the conversation, using title case conventions. Only return "
    "the title itself.\n\nConversation:\nUser: Is sertraline safe for my daughter?\nAI: Ask her doctor."
)


@pytest.mark.parametrize(
    ("prompt", "model"),
    [
        (TITLE, "sonar-pro"),
        (TITLE.replace("Ask her", "word " * 3000), "sonar-deep-research"),
        (DOCUMENTS, "sonar:sources"),
        (LIBRECHAT, "llama-3-sonar-small-32k-chat"),
        (f"My own prompt for a title: {TALK}", "no-search"),
    ],
    ids=["title", "long", "documents", "librechat", "no-search"],
)
def test_housekeeping_goes_to_the_model_alone(langflow, world, prompt, model):
    prompt = prompt.replace("doctor", f"doctor, or see {world.urls['/ferry']}")
    title = '{"title": "Sertraline [1]"}'
    world.script = lambda request: title
    body = chat(prompt, model=model)
    assert text_of(ok(langflow.client.post(CHAT, json=body))) == title
    assert streamed_text(langflow.client.post(CHAT, json=body | {"stream": True}).text) == title
    ok(langflow.client.post("/v1/responses", json={"model": model, "input": prompt}))
    assert [call.json["messages"] for call in world.model.calls] == [body["messages"]] * 3
    assert [server.calls for server in (world.search, *world.sites)] == [[]] * 4


async def test_housekeeping_without_a_chat_model(make_context):
    async def reply(prompt):
        task = Housekeeping.asked_by("sonar", chat(prompt))
        return (await task.run(make_context().runtime, lambda event: None)).answer

    assert (await reply(TITLE), await reply(LIBRECHAT)) == ("{}", "Is sertraline safe for my")
    with pytest.raises(ApiError, match="needs a chat model"):
        await reply(DOCUMENTS)


@pytest.mark.parametrize(
    "question",
    [
        "### Task: compare two lighthouses",
        "What is a good title for a conversation?",
        "<chat_history>USER: Hello</chat_history>\nHow tall is it?",
    ],
)
def test_a_question_is_no_housekeeping(question):
    assert Housekeeping.asked_by("sonar", chat(question)) is None


def test_each_source_is_one_annotation_in_the_order_of_the_markers(langflow, world):
    chunks = data_of(langflow.client.post(CHAT, json=chat(stream=True)).text)
    streamed = [note for chunk in chunks for note in chunk["choices"][0]["delta"].get("annotations", [])]
    assert [note["url_citation"]["url"] for note in streamed] == chunks[-1]["citations"] != []
    with OpenAI(base_url=f"{langflow.url}/v1", api_key=langflow.key) as client:
        whole = client.chat.completions.create(model="sonar", messages=MESSAGES)
        assert "no-search" in [model.id for model in client.models.list()]
    cited = whole.choices[0].message.annotations[0].url_citation
    assert (cited.url, ANSWER[cited.start_index : cited.end_index]) == (world.urls["/lighthouse"], "[1]")
