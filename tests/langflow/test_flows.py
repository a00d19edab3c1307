"""Each flow through /api/v1/run on a real LangFlow."""

import json
import subprocess

import pytest

from scripts.node_files import NODES
from tests.langflow_server import MAIN, set_field, shipped
from tests.servers import Reply, article, json_reply
from tests.world import FACT, PAGES, QUESTION, chunk_with

ANSWERING = ["basic-sonar", MAIN, "agent-runs"]
ANSWER_KEYS = {
    *("answer", "sources", "chunks", "claims", "detected_chunk_citations", "detected_urls"),
    *("citation_warnings", "related_questions", "filters"),
}


def run_json(langflow, flow, request, **more):
    message = langflow.run(flow, request, **more)
    response = json.loads(message["text"])
    assert response.items() <= message["session_metadata"].items()
    return response


def test_every_node_is_in_the_sidebar(registry):
    assert {node.type for node in NODES.values()} <= registry.keys()


def test_the_curl_command_that_serve_prints_gives_a_cited_answer(langflow, world):
    printed = langflow.log.read_text()
    command = printed[printed.index("curl ") : printed.index("}'") + 2]
    output = subprocess.run(command, shell=True, capture_output=True, check=True).stdout
    message = json.loads(output)["outputs"][0]["outputs"][0]["results"]["message"]
    assert world.queries == ["What is LangFlow?"]
    assert message["session_metadata"]["answer"]


def test_search_api_ranks_results_and_opens_nothing(langflow, world):
    response = run_json(
        langflow, "search-api", {"query": "Orla ferry", "search_domain_filter": ["-127.0.0.12"]}
    )
    assert response.keys() == {"results", "filters", "warnings", "metrics"}
    assert [result["url"] for result in response["results"]] == [
        world.urls["/ferry"],
        world.urls["/lighthouse"],
    ]
    assert "search_domain_filter" in response["filters"]
    assert [site.calls for site in world.sites] == [[], [], []]


def test_search_with_content_returns_whole_pages_and_chunks(langflow, world):
    response = run_json(langflow, "search-with-content", {"query": QUESTION})
    assert response.keys() == {"results", "filters", "pages", "sources", "chunks", "warnings", "metrics"}
    assert response["pages"][0]["text"].endswith("electrified in 1938.")
    assert FACT in response["chunks"][0]["text"]


@pytest.mark.parametrize("flow", ["search-with-content", "visual-crawler"])
def test_whole_pages_are_returned_but_not_stored(langflow, world, flow):
    ending = f"The end of the page for {flow}."
    world.sites[0].routes[f"/{flow}"] = article("A page", *PAGES["/lighthouse"][1:], ending)
    message = langflow.run(flow, f"{world.sites[0].url}/{flow}")
    assert message["session_metadata"]["pages"][0]["text"].endswith(ending)
    stored = langflow.client.get("/api/v1/monitor/messages", params={"flow_id": shipped(flow)["id"]})
    assert ending not in stored.raise_for_status().text


def test_tools_search_and_open(langflow, world):
    call = {"tool": "open_url", "arguments": {"url": world.urls["/lighthouse"], "question": "How tall?"}}
    response = run_json(langflow, "web-search-tools", call)
    assert response.keys() == {"tool", "arguments", "output", "warnings", "metrics"}
    assert response["arguments"] == call["arguments"]
    assert "Chunk [1.1]" in response["output"]
    assert FACT in langflow.run("web-search-tools", QUESTION)["text"]


def test_the_crawler_gives_a_page_or_a_reason_for_each_url(langflow, world):
    urls = [world.urls["/lighthouse"], f"{world.sites[1].url}/denied", "ftp://files.example/a"]
    response = run_json(langflow, "visual-crawler", {"urls": urls})
    assert response.keys() == {"pages", "warnings", "metrics"}
    assert [page["url"] for page in response["pages"]] == urls
    assert [page["failure_reason"] for page in response["pages"]] == [None, "http_error", "invalid_url"]


@pytest.mark.parametrize("flow", ANSWERING)
def test_answering_flows_cite_the_chunk_that_holds_the_fact(langflow, world, flow):
    response = run_json(langflow, flow, {"messages": [{"role": "user", "content": QUESTION}]})
    assert response.keys() - {"steps", "warnings", "metrics"} == ANSWER_KEYS
    assert ("steps" in response) == (flow == "agent-runs")
    [cited] = response["detected_chunk_citations"]
    assert FACT in next(chunk["text"] for chunk in response["chunks"] if chunk["chunk_id"] == cited)
    assert [claim["status"] for claim in response["claims"]] == (
        [] if flow == "basic-sonar" else ["supported"]
    )
    assert response["citation_warnings"] == []


def test_prose_gives_a_readable_message_with_the_json_beside_it(langflow, world):
    message = langflow.run(MAIN, QUESTION)
    assert f"[[1.1]]({world.urls['/lighthouse']}#:~:text=" in message["text"]
    assert f"[The Varn Point lighthouse]({world.urls['/lighthouse']})" in message["text"]
    assert message["session_metadata"]["answer"] == f"{FACT[:-1]} [1.1]."


def test_the_stream_holds_no_invented_marker(langflow, world):
    world.script = lambda request: f"{FACT[:-1]} [9.4][{chunk_with(FACT, request)}]."
    body = {"input_value": QUESTION, "input_type": "chat", "output_type": "chat"}
    lines = langflow.client.post(f"/api/v1/run/{MAIN}?stream=true", json=body).text.splitlines()
    tokens = [
        event["data"]["chunk"] for event in map(json.loads, filter(None, lines)) if event["event"] == "token"
    ]
    assert len(tokens) > 3
    assert "".join(tokens) == f"{FACT[:-1]} [1.1]."


@pytest.mark.parametrize(
    ("question", "named"),
    [
        (" ", "query is empty"),
        ('{"query": "a", ', "not valid JSON"),
        ({"query": "a", "search_recency_filter": "decade"}, "search_recency_filter"),
        ("word " * 1700, "8,000"),
    ],
)
def test_bad_input_is_named(langflow, question, named):
    assert named in langflow.post_run(MAIN, question).json()["detail"]


def test_a_tweak_out_of_bounds_is_refused(langflow):
    response = langflow.post_run("search-api", "a", tweaks={"Reranker-citewell": {"max_results": 500}})
    assert "Reranker, field max_results" in response.json()["detail"]


def test_a_number_field_that_was_emptied_has_its_default(langflow, world):
    flow = shipped("search-api")
    set_field(flow, "Reranker", "max_results", None)
    assert len(run_json(langflow, langflow.save(flow), {"query": QUESTION})["results"]) == 3


def test_a_dead_provider_is_named_and_the_next_run_works(langflow, world):
    world.search.routes["/search"] = Reply("Bad gateway", 502)
    assert "searxng" in langflow.post_run(MAIN, "Is the engine down?").json()["detail"].lower()
    world.reset()
    assert FACT[:-1] in langflow.run(MAIN, "How tall is it at Varn Point?")["text"]


def test_a_refused_model_key_is_named_but_never_shown(langflow, world):
    key = world.environment["CITEWELL_MODEL_API_KEY"]
    world.script = lambda request: json_reply({"error": {"message": f"Wrong key {key}"}}, 401)
    response = langflow.post_run(MAIN, QUESTION)
    assert "CITEWELL_MODEL_API_KEY" in response.text
    assert key not in response.text + langflow.log.read_text()


def test_no_page_body_travels_between_nodes(langflow, world):
    url = f"{world.sites[0].url}/long"
    filler = "".join(
        f"<p>Tide table row {row} gives the height of water at the ledge.</p>" for row in range(900)
    )
    world.sites[0].routes["/long"] = f"<main><p>{FACT}</p>{filler}</main>"
    response = langflow.post_run(
        MAIN, {"query": f"{QUESTION} {url}", "disable_search": True}, output_type="debug"
    )
    assert len(response.json()["outputs"][0]["outputs"]) == 19
    assert sum(f"row {row} " in response.text for row in range(900)) < 120
