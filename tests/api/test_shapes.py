"""Requests and replies, without a server."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.answer.stream import AnswerStream
from citewell.api.bodies import AgentRunBody, ChatBody, ResponsesBody, SearchBody
from citewell.api.chat import ChatWriter
from citewell.api.citations import NumberedText
from citewell.api.search import search_reply
from citewell.errors import ApiError, BadRequest
from citewell.events import SourcesFixed, Token
from citewell.records import Chunk, Generation, Request, Result, Run, Source
from citewell.text import estimate_tokens
from tests.api.wire import chat, data_of, streamed_text


def chunk(chunk_id, text="Text.", **more):
    source = int(chunk_id[0])
    about = {"url": f"https://site{source}.test/", "title": f"Site {source}", "token_estimate": 2}
    return Chunk(source_id=source, chunk_id=chunk_id, text=text, **about, **more)


RUN = Run(
    request=Request(query="Why?"),
    question="Why?",
    sources=[Source(source_id=n, title=f"Site {n}", url=f"https://site{n}.test/") for n in (1, 2)],
    chunks=[chunk("1.1"), chunk("1.2"), chunk("2.1")],
)


def settled(kind, body):
    call = kind.model_validate(body).flow_call()
    call.validate()
    return call


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("Tall [1.1][1.2]. Old [1.2][2.1][1.1].", "Tall [1]. Old [1][2]."),
        ("Tall [1.1] [1.2] [2.1], and old [1.1].", "Tall [1] [2], and old [1]."),
        ("- Tall [1.1]\n[1.1] Old", "- Tall [1]\n[1] Old"),
        ("Use `x[1.1]` [2.1].", "Use `x[1.1]` [2]."),
        ("```\nx = [1.1]\n\ny = [2.1]\n```\nSo [1.1].", "```\nx = [1.1]\n\ny = [2.1]\n```\nSo [1]."),
        ("````\n```\n[1.1]\n````\n[1.1]", "````\n```\n[1.1]\n````\n[1]"),
        ("Version [3.11] and \\[1.1]", "Version [3.11] and \\[1.1]"),
    ],
)
def test_chunk_markers_become_source_numbers_outside_code(answer, shown):
    assert NumberedText(RUN).add(answer) == shown


def test_an_array_in_a_json_answer_is_no_marker():
    request = Request(query="Why?", generation=Generation(response_format={"type": "json_object"}))
    text = NumberedText(RUN.with_request(request))
    assert text.add('{"sizes": [1.1]}') + text.add_source_list(RUN) == '{"sizes": [1.1]}'


PIECES = ["[1.1]", "[1.2]", "[2]", "[9.9]", " ", "\n", "word", ".", "`", "```", "~~~", "\n```\n", "\\", "高"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(1, 7))
def test_numbering_is_the_same_however_the_model_splits_its_text(written, size):
    tokens = []
    stream = AnswerStream(RUN, tokens.append)
    for start in range(0, len(written), size):
        stream.write(written[start : start + size])
    answer = stream.finish(RUN).answer
    text = NumberedText(RUN)
    assert "".join(text.add(token.text) for token in tokens) == NumberedText(RUN).add(answer)
    assert all(text.text[c.start : c.end] == f"[{c.source.source_id}]" for c in text.citations)


def chat_stream(words, **fields):
    writer = ChatWriter("sonar", ChatBody.model_validate(chat(**fields)))
    events = [SourcesFixed(RUN), *[Token(" word")] * words]
    frames = [frame for event in events for frame in writer.on(event)]
    return "".join([*frames, *writer.finish(RUN.replace(answer=" word" * words))])


def test_full_chunks_carry_the_text_so_far_and_the_stream_grows_with_the_answer():
    chunks = data_of(chat_stream(3))
    assert [c["choices"][0]["message"]["content"].count("word") for c in chunks] == [1, 2, 3, 3]
    assert all(len(chunk["citations"]) == 2 for chunk in chunks)
    long, longer = chat_stream(1000), chat_stream(10_000)
    assert streamed_text(longer) == " word" * 10_000
    assert len(longer) < 10 * len(long)


def test_concise_chunks_carry_the_sources_first_and_last():
    chunks = data_of(chat_stream(3, stream_mode="concise"))
    assert ["search_results" in chunk for chunk in chunks] == [True, False, False, True]
    assert ["message" in chunk["choices"][0] for chunk in chunks] == [False, False, False, True]


def test_chat_options_reach_the_request():
    options = {"search_context_size": "high", "user_location": {"approximate": {"country": "de"}}}
    body = chat(web_search_options=options, num_search_results=3, max_completion_tokens=50, max_tokens=None)
    call = settled(ChatBody, body | {"n": 1, "frequency_penalty": 0, "stream_options": {"a": 1}})
    request = call.request
    assert (request.country, request.evidence_tokens, request.max_results) == ("DE", 6000, 3)
    assert (request.generation.max_tokens, request.return_related_questions) == (50, False)
    assert call.warnings == []


def test_what_cannot_be_honoured_is_named():
    options = {"user_location": {"latitude": 1.5}, "search_type": "pro"}
    body = chat(n=2, tools=[{"type": "function"}], web_search_options=options, search_mode="sec")
    call = settled(ChatBody, body | {"last_updated_after_filter": "3/1/2024"})
    for name in ("n", "tools", "web_search_options.search_type", "web_search_options.user_location.latitude"):
        assert f" {name}" in call.warnings[-1]
    assert "last_updated_after_filter was applied as search_after_date_filter." in call.warnings
    assert str(call.request.search_after_date_filter) == "2024-03-01"
    assert call.request.search_domain_filter == ["sec.gov"]


def test_the_agent_takes_filters_from_its_tool_and_from_the_top_level():
    search = {"type": "web_search", "filters": {"search_recency_filter": "week"}, "max_tokens": 20}
    tools = [search, {"type": "image_search"}, {"type": "function", "name": "add"}]
    schema = {"format": {"type": "json_schema", "name": "height", "schema": {"type": "object"}}}
    body = {"input": "Why?", "tools": tools, "search_domain_filter": ["a.org"], "text": schema}
    call = settled(ResponsesBody, body | {"preset": "pro-search", "instructions": "Be brief."})
    request = call.request
    assert (request.search_recency_filter, request.search_domain_filter) == ("week", ["a.org"])
    assert (request.evidence_tokens, request.return_images, request.max_steps) == (100, True, 3)
    assert request.generation.response_format["json_schema"]["name"] == "height"
    assert request.instructions == "Be brief."
    assert call.warnings == ["Ignored a tool of type function: it is never called."]


def test_the_agent_does_not_search_with_only_the_fetch_tool():
    assert settled(ResponsesBody, {"input": "Why?", "tools": [{"type": "fetch_url"}]}).request.disable_search


@pytest.mark.parametrize("kind", [ResponsesBody, AgentRunBody])
def test_an_earlier_output_can_be_sent_back_as_input(kind):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Tall [1]."}]}
    items = [{"role": "user", "content": "How?"}, {"type": "search_results"}, said]
    request = settled(kind, {"input": [*items, {"role": "user", "content": "Why?"}]}).request
    assert (request.query, [turn.content for turn in request.history]) == ("Why?", ["How?", "Tall."])


NOTE = base64.b64encode(b"A note.").decode()


@pytest.mark.parametrize(
    "part",
    [
        {"type": "file_url", "file_url": {"url": NOTE}, "file_name": "file-1.txt"},
        {"type": "file", "file": {"file_data": f"data:text/plain;base64,{NOTE}"}},
        {"type": "input_file", "file_data": NOTE, "filename": "file-1.txt"},
    ],
)
def test_a_file_becomes_an_upload_and_marks_the_later_answers(part):
    turns = [{"role": "user", "content": [part]}, {"role": "assistant", "content": "It is a note."}]
    call = settled(ChatBody, {"messages": [*turns, {"role": "user", "content": "Whose?"}]})
    assert [(upload.name, upload.content) for upload in call.uploads] == [("file-1.txt", b"A note.")]
    assert call.request.history[-1].quotes_upload
    assert NOTE not in call.text


def test_a_file_given_by_url_is_read():
    parts = [{"type": "text", "text": "Why?"}, {"type": "pdf_url", "pdf_url": "https://a.test/b.pdf"}]
    assert settled(ChatBody, chat(parts)).request.urls == ["https://a.test/b.pdf"]


@pytest.mark.parametrize(
    ("kind", "body", "named"),
    [
        (ChatBody, chat([{"type": "image_url", "image_url": "https://a.test/b.png"}]), "image_url"),
        (ChatBody, chat([{"type": "file", "file": {"file_id": "f"}}]), "file_id"),
        (ChatBody, chat([{"type": "file", "file": {"file_data": "not base64!"}}]), "base64"),
        (ChatBody, chat(response_format={"type": "regex", "regex": {"regex": "a"}}), "response_format"),
        (ChatBody, chat(response_format={"type": "json_schema", "json_schema": 1}), "response_format"),
        (ChatBody, chat(search_recency_filter="decade"), "search_recency_filter"),
        (ResponsesBody, {"input": "Why?", "conversation": "conv_1"}, "conversation"),
        (ResponsesBody, {"input": "Why?", "effort": "heroic"}, "effort"),
        (SearchBody, {"query": list("abcdef")}, "query"),
    ],
)
def test_a_refusal_names_the_field(kind, body, named):
    with pytest.raises((ApiError, BadRequest), match=named):
        settled(kind, body)


def test_the_text_for_the_flow_keeps_backslashes():
    call = settled(SearchBody, {"query": 'C:\\new "\\\\n"\n\\'})
    assert json.loads(call.text) == {"query": 'C:\\new "\\\\n"\n\\'}


@pytest.mark.parametrize(
    ("budget", "snippets"),
    [
        ({}, ["Found one", "Found two"]),
        ({"max_tokens_per_page": 100}, ["The opening.\n\nThe best part of it.", "Found two"]),
        ({"max_tokens_per_page": 7}, ["The best part of it.", "Found two"]),
        ({"max_tokens": 4}, ["The best", "Found tw"]),
    ],
)
def test_snippets_are_the_best_extracts_within_the_budgets(budget, snippets):
    results = [
        Result(rank=n, title="Site", url=f"https://site{n}.test/", snippet=f"Found {word}", provider="p")
        for n, word in ((1, "one"), (2, "two"))
    ]
    chunks = [chunk("1.1", "The opening."), chunk("1.2", "The best part of it.", score=1, position=1)]
    reply = search_reply(RUN.replace(results=results, chunks=chunks), SearchBody(query="Why?", **budget))
    assert [result["snippet"] for result in reply["results"]] == snippets
    assert sum(map(estimate_tokens, snippets)) <= budget.get("max_tokens", 1000)


def test_a_file_that_is_sent_with_every_message_counts_once():
    def conversation(urls):
        turns = [
            [
                {"role": "user", "content": [{"type": "file_url", "file_url": url}]},
                {"role": "assistant", "content": "Hm."},
            ]
            for url in urls
        ]
        return {"messages": [*(turn for pair in turns for turn in pair), {"role": "user", "content": "Why?"}]}

    assert settled(ChatBody, conversation(["https://site1.test/a.pdf"] * 25)).request.urls == [
        "https://site1.test/a.pdf"
    ]
    with pytest.raises(ApiError, match="over 20 files"):
        settled(ChatBody, conversation(f"https://site1.test/{number}.pdf" for number in range(21)))
