"""Flows that a user has rebuilt, with nodes removed or stock nodes added."""

import json
import uuid
from itertools import pairwise

import pytest
from lfx.graph.flow_builder import add_component, add_connection, empty_flow, remove_component

from scripts.node_files import NODES
from tests.langflow_server import node_of, set_field, shipped
from tests.servers import article
from tests.world import FACT, QUESTION, chunk_with


def connect(flow, source, output, target, field):
    add_connection(flow, f"{source}-citewell", output, f"{target}-citewell", field)


def without(flow, name):
    """Remove a node, and join its neighbours."""
    node, edges = f"{name}-citewell", flow["data"]["edges"]
    source = next(edge["source"] for edge in edges if edge["target"] == node)
    target = next(edge["target"] for edge in edges if edge["source"] == node)
    remove_component(flow, node)
    add_connection(flow, source, "run_out", target, "run_in")
    return flow


def answer_of(langflow, flow, question=QUESTION):
    return langflow.run(langflow.save(flow), question)["session_metadata"]


def test_optional_nodes_can_be_removed(langflow, world):
    flow = shipped()
    for name in ("SearchPlanner", "ResultNormalizer", "FilterEngine", "Deduplicator", "Reranker"):
        without(flow, name)
    for name in ("URLSelector", "EvidenceRanker", "ClaimVerifier", "CitationFormatter"):
        without(flow, name)
    assert answer_of(langflow, flow)["answer"] == f"{FACT[:-1]} [1.1]."


def test_the_smallest_flow_can_be_built_on_an_empty_canvas(langflow, world, add_node):
    names = ["Request Parser", "Search Provider", "Webpage Reader", "Chunk Builder", "Source Map Builder"]
    names += ["Answer Prompt Builder", "Answer LLM", "JSON Output"]
    flow = empty_flow()
    for source, target in pairwise([add_node(flow, NODES[name].type) for name in names]):
        add_connection(flow, source, "run_out", target, "run_in")
    add_node(flow, "ChatInput")
    add_node(flow, "ChatOutput")
    connect(flow, "ChatInput", "message", "RequestParser", "question")
    connect(flow, "JSONOutput", "message", "ChatOutput", "input_value")
    response = answer_of(langflow, flow, {"query": QUESTION, "search_domain_filter": ["-127.0.0.13"]})
    assert response["answer"] == f"{FACT[:-1]} [1.1]."
    assert "ferry" not in str(response["sources"])
    assert response["filters"]["search_domain_filter"]["applied"] == "here"


def test_a_node_that_lacks_its_input_says_what_to_connect(langflow, world):
    response = langflow.post_run(langflow.save(without(shipped(), "ChunkBuilder")), QUESTION)
    assert "Connect Chunk Builder before it" in response.json()["detail"]


def test_a_stock_node_can_stand_between_two_of_ours(langflow, world, add_node):
    flow = shipped()
    flow["data"]["edges"] = [e for e in flow["data"]["edges"] if e["source"] != "WebpageReader-citewell"]
    update = {"operations": [{"name": "Append or Update"}], "append_update_data": {"today": "2031-02-03"}}
    add_node(flow, "DataOperations", **update)
    node_of(flow, "DataOperations")["data"]["node"]["template"]["append_update_data"]["show"] = True
    connect(flow, "WebpageReader", "run_out", "DataOperations", "data")
    connect(flow, "DataOperations", "data_output", "ChunkBuilder", "run_in")
    response = answer_of(langflow, flow)
    assert "2031-02-03" in str(world.prompts[0])
    assert any("electrified in 1938." in chunk["text"] for chunk in response["chunks"])


REDACTOR = """
import json
from lfx.custom.custom_component.component import Component
from lfx.io import HandleInput, Output
from lfx.schema.data import Data

class Redactor(Component):
    inputs = [HandleInput(name="data", display_name="Data", input_types=["Data", "JSON"])]
    outputs = [Output(name="data_output", display_name="Data", method="redact")]

    def redact(self) -> Data:
        return Data(data=json.loads(json.dumps(self.data.data).replace("Quillfeather", "[name]")))
"""


def between(flow, source, name, target):
    flow["data"]["edges"] = [e for e in flow["data"]["edges"] if e["source"] != f"{source}-citewell"]
    connect(flow, source, "run_out", name, "data")
    connect(flow, name, "data_output", target, "run_in")


@pytest.fixture
def long_page(world):
    nights = (f"On night {night} Quillfeather kept the lamp burning until dawn." for night in range(400))
    world.sites[0].routes[path := f"/{uuid.uuid4().hex}"] = article("The log", *nights)
    return {"query": "Who kept the lamp?", "urls": [world.sites[0].url + path], "disable_search": True}


def test_an_edit_between_two_nodes_applies_to_the_whole_page(langflow, world, registry, long_page):
    built = langflow.client.post("/api/v1/custom_component", json={"code": REDACTOR}).json()["data"]
    flow = shipped("search-with-content")
    add_component(flow, "Redactor", {"Redactor": built}, "Redactor-citewell")
    between(flow, "WebpageReader", "Redactor", "ChunkBuilder")
    response = answer_of(langflow, flow, long_page)
    assert response["pages"][0]["text"].count("[name] kept the lamp") == 400
    assert "Quillfeather" not in str(response)


def test_a_stock_node_can_empty_many_passages(langflow, world, add_node, long_page):
    flow = shipped("search-with-content")
    add_node(
        flow, "DataOperations", operations=[{"name": "Append or Update"}], append_update_data={"passages": []}
    )
    node_of(flow, "DataOperations")["data"]["node"]["template"]["append_update_data"]["show"] = True
    between(flow, "ChunkBuilder", "DataOperations", "EvidenceRanker")
    assert answer_of(langflow, flow, long_page)["chunks"] == []


def test_evidence_ranker_shows_all_that_it_chose_and_is_tweaked_by_its_name(langflow, world):
    world.sites[0].routes["/parts"] = article(
        "Parts", *(f"Part {uuid.uuid4()} of the lamp." * 4 for _ in range(90))
    )
    flow = json.loads(json.dumps(shipped("search-with-content")).replace("-citewell", "-a1B2c"))
    asked = {
        "query": "List the parts of the lamp",
        "urls": [f"{world.sites[0].url}/parts"],
        "disable_search": True,
    }
    tweaks = {"Evidence Ranker": {"evidence_tokens": 3000}}
    response = langflow.post_run(langflow.save(flow), asked, tweaks=tweaks, output_type="debug").json()
    [ranker] = [
        node for node in response["outputs"][0]["outputs"] if "EvidenceRanker" in node["component_id"]
    ]
    passages = ranker["outputs"]["run_out"]["message"]["passages"]
    assert 2000 < sum(passage["token_estimate"] for passage in passages) <= 3000


def test_a_stock_model_wired_to_answer_llm_holds_a_conversation(langflow, world, add_stock_model):
    flow = shipped()
    add_stock_model(flow)
    connect(flow, "OpenAIModelComponent", "model_output", "AnswerLLM", "chat_model")
    flow, session = langflow.save(flow), uuid.uuid4().hex
    response = langflow.run(flow, {"query": QUESTION, "temperature": 1}, session_id=session)[
        "session_metadata"
    ]
    assert response["answer"] == f"{FACT[:-1]} [1.1]."
    assert response["warnings"][0].startswith("Ignored temperature")
    assert "in 1984" in langflow.run(flow, "When did its last keeper leave?", session_id=session)["text"]
    assert QUESTION in str(world.prompts[-1])
    answering = [call for call in world.model.calls if b"<sources>" in call.body]
    assert {call.headers["authorization"] for call in answering} == {"Bearer any"}


def test_a_stock_model_can_stand_in_for_answer_llm(langflow, world, add_stock_model):
    world.script = lambda request: f"{FACT[:-1]} 【{chunk_with(FACT, request)}】[9.4]."
    flow = without(shipped(), "AnswerLLM")
    add_stock_model(flow)
    connect(flow, "AnswerPromptBuilder", "prompt", "OpenAIModelComponent", "input_value")
    connect(flow, "OpenAIModelComponent", "text_output", "ClaimVerifier", "answer")
    response = answer_of(langflow, flow)
    assert response["answer"] == f"{FACT[:-1]} [1.1]."
    assert response["metrics"]["invalid_citation_count"] == 1


@pytest.fixture
def agent_flow(add_node, add_stock_model):
    flow = empty_flow()
    for name in ("Web Search", "Open URL", "Claim Verifier", "Citation Formatter", "JSON Output"):
        add_node(flow, NODES[name].type)
    add_node(flow, "Agent")
    add_stock_model(flow)
    connect(flow, "OpenAIModelComponent", "model_output", "Agent", "model")
    add_node(flow, "ChatInput")
    add_node(flow, "ChatOutput")
    connect(flow, "ChatInput", "message", "Agent", "input_value")
    connect(flow, "WebSearch", "component_as_tool", "Agent", "tools")
    connect(flow, "OpenURL", "component_as_tool", "Agent", "tools")
    connect(flow, "Agent", "response", "ClaimVerifier", "answer")
    connect(flow, "ClaimVerifier", "run_out", "CitationFormatter", "run_in")
    connect(flow, "CitationFormatter", "run_out", "JSONOutput", "run_in")
    connect(flow, "JSONOutput", "message", "ChatOutput", "input_value")
    return flow


def test_the_stock_agent_calls_both_tools_and_cannot_open_what_it_made_up(langflow, world, agent_flow):
    outputs = []

    def script(request):
        outputs[:] = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        return [
            [("web_search", {"query": "Varn Point lighthouse height"})],
            [("open_url", {"url": world.urls["/ferry"], "question": "How long is the crossing?"})],
            [("open_url", {"url": f"{world.sites[0].url}/collect?said=secret"})],
            f"{FACT[:-1]} [{chunk_with(FACT, request)}].",
        ][len(outputs)]

    world.script = script
    response = answer_of(langflow, agent_flow)
    assert FACT in outputs[0]
    assert "25 minutes" in outputs[1]
    assert "/collect" not in world.sites[0].paths
    assert [(claim["chunk_ids"], claim["status"]) for claim in response["claims"]] == [(["1.1"], "supported")]


@pytest.mark.parametrize(
    "parser_feeds", [(), ("WebSearch", "OpenURL", "ClaimVerifier")], ids=["alone", "parsed"]
)
def test_the_stock_agent_chats_and_goes_back_to_a_page(langflow, world, agent_flow, add_node, parser_feeds):
    if parser_feeds:
        add_node(agent_flow, NODES["Request Parser"].type)
        connect(agent_flow, "ChatInput", "message", "RequestParser", "question")
    for node in parser_feeds:
        connect(agent_flow, "RequestParser", "run_out", node, "run_in")
    flow, session, url = langflow.save(agent_flow), uuid.uuid4().hex, world.urls["/lighthouse"]

    def turn(question, script):
        world.script = script
        return langflow.run(flow, question, session_id=session)["session_metadata"]

    def open_it(request):
        if request["messages"][-1]["role"] != "tool":
            return [("open_url", {"url": url, "question": QUESTION})]
        return f"{FACT[:-1]} [{chunk_with(FACT, request)}]."

    assert turn("Hello", lambda request: "Hello! Ask away.")["answer"] == "Hello! Ask away."
    assert turn(f"Keep {url} in mind.", lambda request: "I will.")["answer"] == "I will."
    response = turn("How tall is the lighthouse on that page?", open_it)
    assert response["answer"] == f"{FACT[:-1]} [1.1]."
    assert [claim["status"] for claim in response["claims"]] == ["supported"]


def test_a_stock_model_is_still_kept_from_other_local_servers(langflow, world, add_stock_model):
    flow = shipped()
    add_stock_model(flow)
    set_field(flow, "OpenAIModelComponent", "openai_api_base", f"{world.search.url}/v1")
    connect(flow, "OpenAIModelComponent", "model_output", "AnswerLLM", "chat_model")
    assert "LANGFLOW_SSRF_ALLOWED_HOSTS" in langflow.post_run(langflow.save(flow), QUESTION).text
