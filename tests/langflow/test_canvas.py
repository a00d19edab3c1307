"""The canvas in Chromium: typing into fields, running one node, inspecting and freezing."""

import uuid

from lfx.graph.flow_builder import empty_flow
from playwright.sync_api import expect

from citewell.langflow.fields import bounds_of
from citewell.pipelines import STAGES
from scripts.node_files import NODES
from tests.langflow.browser import last_answer, new_chat, open_flow, open_playground, photograph, say
from tests.langflow_server import node_of, shipped
from tests.operations.processes import wait_until


def saved_as_new(langflow, flow):
    body = {"name": uuid.uuid4().hex, "data": flow["data"]}
    return langflow.client.post("/api/v1/flows/", json=body).raise_for_status().json()


def to_type(field):
    """A number within the field's bounds that is not its default, and has several keys where it can."""
    least, most = bounds_of(field)
    candidates = (2000, 500, 12, 3, 2, 50_000) if field.annotation is int else (12.5, 0.85, 0.15)
    return next(number for number in candidates if least <= number <= most and number != field.default)


def test_every_number_field_keeps_what_is_typed_key_by_key(page, langflow, add_node):
    typed = {
        (NODES[stage.name], name): to_type(field)
        for stage in STAGES.values()
        for name, field in stage.options.model_fields.items()
        if field.annotation in (int, float)
    }
    flow = empty_flow()
    for place, node in enumerate(dict.fromkeys(node for node, _ in typed)):
        add_node(flow, node.type)
        node_of(flow, node.class_name)["position"] = {"x": place % 6 * 360, "y": place // 6 * 900}
    for node, name in typed:
        node_of(flow, node.class_name)["data"]["node"]["template"][name]["advanced"] = False
    flow = saved_as_new(langflow, flow)
    open_flow(page, flow)
    for (node, name), number in typed.items():
        field = page.get_by_test_id(f"rf__node-{node.class_name}-citewell").locator(
            f"input[data-testid$='t_{name}']"
        )
        field.focus()
        page.keyboard.press("Control+a")
        page.keyboard.type(str(number), delay=10)
        field.blur()
    photograph(page, "number-fields")
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        page.keyboard.press("Control+s")

    def stored():
        flow_now = langflow.client.get(f"/api/v1/flows/{flow['id']}").json()
        return {
            (node, name): node_of(flow_now, node.class_name)["data"]["node"]["template"][name]["value"]
            for node, name in typed
        }

    wait_until(lambda: stored() == typed, 30)


def test_a_nodes_run_button_repeats_the_last_question_and_leaves_the_chat_alone(page, langflow, world):
    flow = saved_as_new(langflow, shipped("search-api"))
    open_flow(page, flow)
    page.get_by_test_id("button_run_reranker").click()
    expect(page.get_by_text("Type one in Chat Input").locator("visible=true").first).to_be_visible()
    photograph(page, "canvas-no-question")

    open_playground(page)
    new_chat(page)
    say(page, '{"query": "ferry", "search_recency_filter": "decade"}')
    expect(last_answer(page).get_by_text("search_recency_filter")).to_be_visible()
    say(page, "Orla ferry")
    expect(page.get_by_role("link", name="The Orla ferry")).to_be_visible()

    def stored():
        return langflow.client.get("/api/v1/monitor/messages", params={"flow_id": flow["id"]}).json()

    # The page itself adds the duration to the answer, after the run has ended.
    wait_until(lambda: stored()[-1]["properties"]["build_duration"], 30)
    messages = stored()
    page.get_by_test_id("playground-close-button").click()
    with page.expect_response(lambda response: "/workflows" in response.url) as run:
        page.get_by_test_id("button_run_reranker").click()
    assert "RUN_ERROR" not in run.value.text()
    page.get_by_test_id("output-inspection-run-reranker").click()
    expect(page.get_by_role("dialog")).to_contain_text("Orla ferry")
    photograph(page, "inspector")
    assert stored() == messages
    assert all(message["text"] for message in messages)
