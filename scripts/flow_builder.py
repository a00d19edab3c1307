"""Draw each pipeline as a LangFlow flow. The same pipelines always give the same JSON."""

import json
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from lfx.graph.flow_builder import add_component, add_connection, configure_component, empty_flow
from lfx.interface.components import get_and_cache_all_types_dict
from lfx.services.deps import get_settings_service
from node_files import NODES

from citewell.langflow.importing import Flow, stable_id, stamped
from citewell.pipelines import Pipeline

COLUMN_WIDTH = 400
ROW_HEIGHT = 720
MOST_COLUMNS = 7

_MODEL = "Wire a Language Model to **Answer LLM**, or set `CITEWELL_MODEL`. With neither, it quotes."
NOTES = {
    "search-api": "Ask in the Playground, or send JSON such as\n\n"
    '`{"query": "asyncio timeouts", "search_domain_filter": ["python.org"]}`\n\n'
    "`filters` in the reply says who applied each filter. `POST /search` runs this flow.",
    "search-with-content": "The reply has `pages`, each with text or a `failure_reason`, and the `chunks` "
    "that best fit the question. Use it to give evidence to a model of your own.",
    "web-search-tools": "Send a query or a URL, or JSON such as\n\n"
    '`{"tool": "open_url", "arguments": {"url": "https://example.com", "question": "Who runs it?"}}`\n\n'
    "To give these tools to an Agent, drag in **Web Search** and **Open URL** and turn on Tool Mode.",
    "basic-sonar": "The light flow: claims are not checked. The API runs it for the model `sonar`.\n\n"
    + _MODEL,
    "planner-reranker-citations": "Ask in the Playground. The API runs this flow for the model `sonar-pro`, "
    "so an edit here changes its answers.\n\n"
    f"{_MODEL}\n\n"
    "If an answer is poor, inspect each node's output in order, and fix the first that is wrong.",
    "agent-runs": "For what one search cannot answer. Wire a Language Model to **Research Agent** and "
    "**Answer LLM**, or set `CITEWELL_MODEL`.\n\nAt a limit, Answer LLM answers from what was found.",
    "deep-research": "For a report. The API runs it for the model `sonar-deep-research`. "
    "Set `CITEWELL_MODEL`, or wire a Language Model to each node that takes one.\n\n"
    "Its budgets are on **Section Researcher**.",
    "visual-crawler": "Paste URLs in the Playground, or attach files. A page that cannot be read has a "
    "`failure_reason`. These nodes run the same code as Webpage Reader.",
}

# The flows that LangFlow's MCP server offers as tools.
MCP_TOOLS = {
    "search-api": (
        "web_search",
        "Search the web. input_value is the query. Gives ranked titles, URLs and snippets.",
    ),
    "web-search-tools": (
        "open_url",
        "Read one web page or PDF. input_value is its URL, then optionally a space and what to look for. "
        "Gives the passages that bear on that.",
    ),
    "planner-reranker-citations": (
        "answer_question",
        "Answer a question from the web. input_value is the question. Gives an answer with citations, "
        "in which each claim was checked against its source.",
    ),
    "deep-research": (
        "research_report",
        "Research a topic in depth. input_value is the request, with any length or form. Gives a report in "
        "sections, in which each claim was checked against its source. It can take minutes.",
    ),
}


async def load_registry() -> dict[str, Any]:
    """The template of every installed node, by its type."""
    categories = await get_and_cache_all_types_dict(get_settings_service())
    return {kind: template for category in categories.values() for kind, template in category.items()}


def draw(pipeline: Pipeline, registry: dict[str, Any]) -> Flow:
    flow: Flow = empty_flow(pipeline.name, pipeline.description)
    ours = [NODES[stage.name] for stage in pipeline.stages] + [NODES["JSON Output"]]
    kinds = {"ChatInput": "ChatInput", **{n.class_name: n.type for n in ours}, "ChatOutput": "ChatOutput"}
    ids = [add_component(flow, kind, registry, f"{name}-citewell")["id"] for name, kind in kinds.items()]
    outputs = ["message", *["run_out"] * len(pipeline.stages), "message"]
    inputs = ["question", *["run_in"] * len(pipeline.stages), "input_value"]
    for (source, target), output, field in zip(pairwise(ids), outputs, inputs, strict=True):
        add_connection(flow, source, output, target, field)
    for name, values in pipeline.options.items():
        configure_component(flow, f"{NODES[name].class_name}-citewell", dict(values))

    nodes = flow["data"]["nodes"]
    _lay_out(nodes)
    for node in nodes:
        # These record the versions that happen to be installed.
        node["data"]["node"].get("metadata", {}).pop("dependencies", None)
    nodes.append(_note(pipeline))
    action, purpose = MCP_TOOLS.get(pipeline.endpoint, (None, None))
    flow |= {
        "id": stable_id(pipeline.endpoint),
        "endpoint_name": pipeline.endpoint,
        "is_component": False,
        "mcp_enabled": action is not None,
        "action_name": action,
        "action_description": purpose,
    }
    return stamped(json.loads(json.dumps(flow)), version("lfx-citewell"))


def _lay_out(nodes: list[dict[str, Any]]) -> None:
    """Rows of equal length, read like lines of text."""
    rows = -(-len(nodes) // MOST_COLUMNS)
    columns = -(-len(nodes) // rows)
    for index, node in enumerate(nodes):
        row, column = divmod(index, columns)
        # The edge between two rows would otherwise pass behind the neighbours of its ends.
        lift = 130 if row and not column else -170 if column == columns - 1 and row < rows - 1 else 0
        node["position"] = {"x": column * COLUMN_WIDTH, "y": row * ROW_HEIGHT - lift}


def _note(pipeline: Pipeline) -> dict[str, Any]:
    text = f"### {pipeline.name}\n\n{pipeline.description}\n\n{NOTES[pipeline.endpoint]}"
    text += f"\n\nEndpoint: `/api/v1/run/{pipeline.endpoint}`"
    # A note shows code with its backticks.
    text = text.replace("`", "**")
    size = {"width": 440, "height": 560}
    node = {"description": text, "display_name": "", "template": {"backgroundColor": "neutral"}}
    return {
        "id": "note-citewell",
        "type": "noteNode",
        "position": {"x": -500, "y": 0},
        "data": {"id": "note-citewell", "type": "note", "node": node},
        "measured": size,
        **size,
    }
