"""The playground in Chromium, for its owner and for the visitors of a shared flow."""

import itertools
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect

from citewell.langflow.importing import fingerprint, shipped_flows
from tests.formats.samples import FILES, column, docx, pdf, word_paragraph
from tests.langflow.browser import attach, last_answer, new_chat, open_flow, open_playground, photograph, say
from tests.langflow_server import MAIN, shipped
from tests.servers import Reply, json_reply, model_reply, searxng_reply
from tests.world import FACT, QUESTION, answer_from_evidence, chunk_with

CUT_OFF = "This answer was cut off, and its claims were not checked."
MANUAL = (
    "<title>The lamp manual</title><main><h1>The lamp manual</h1><p>This manual tells how to care for "
    "the lamp, and what each of its parts weighs.</p><ul><li>Trim the wick</li><li>Wipe the lens</li></ul>"
    "<table><tr><th>Part</th><th>Weight</th></tr><tr><td>Lens</td><td>900 kg</td></tr></table>"
    "<pre><code>lamp --light dusk\nlamp --rest dawn</code></pre>"
    + "".join(f"<p>On night {night} the lamp burned steadily until dawn.</p>" for night in range(30))
)


def start_chat(page, endpoint):
    open_flow(page, shipped(endpoint))
    open_playground(page)
    new_chat(page)


def pausing(resumed, more=" Its lamp was electrified in 1952 [1.1]."):
    """A model that stops in mid-answer until an event is set."""

    def script(request):
        said = answer_from_evidence(request)
        if FACT[:-1] not in said:
            return said
        events = list(model_reply(said + more).body)
        paused = (event for index, event in enumerate(events) if index != 16 or resumed.wait(120))
        return Reply(paused, content_type="text/event-stream")

    return script


@pytest.fixture
def resumed():
    event = threading.Event()
    yield event
    event.set()


def overlap(one, other):
    return all(
        one[start] < other[start] + other[size] and other[start] < one[start] + one[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize("flow", shipped_flows(), ids=lambda flow: flow["endpoint_name"])
def test_each_flow_is_tidy_answers_in_a_new_chat_and_stays_unedited(page, langflow, world, flow):
    endpoint = flow["endpoint_name"]
    open_flow(page, flow)
    page.wait_for_timeout(700)
    photograph(page, endpoint)
    boxes = [node.bounding_box() for node in page.locator(".react-flow__node").all()]
    assert not any(overlap(*pair) for pair in itertools.combinations(boxes, 2))
    expect(page.get_by_text("Update ready")).to_have_count(0)
    page.keyboard.press("Control+s")

    open_playground(page)
    new_chat(page)
    say(page, world.urls["/lighthouse"] if endpoint == "visual-crawler" else QUESTION)
    expect(last_answer(page)).to_contain_text(FACT[:-1])
    if endpoint in ("basic-sonar", "agent-runs", MAIN):
        expect(last_answer(page).get_by_role("link", name="[1.1]")).to_be_visible()
    if endpoint == "search-api":
        expect(last_answer(page)).to_contain_text("The Varn Point lighthouse · 127.0.0.11")
    if endpoint == "agent-runs":
        page.get_by_role("button", name="Searched: Varn Point lighthouse").click()
        expect(page.get_by_role("listitem").filter(has_text="/keepers")).to_be_visible()
    photograph(page, f"playground-{endpoint}")
    assert fingerprint(langflow.client.get(f"/api/v1/flows/{flow['id']}").json()) == fingerprint(flow)


def test_the_default_session_streams_links_and_follows_up(page, langflow, world, resumed):
    world.script = pausing(resumed)
    langflow.client.delete(f"/api/v1/monitor/messages/session/{shipped()['id']}").raise_for_status()
    open_flow(page, shipped())
    open_playground(page)
    say(page, QUESTION)
    answer = last_answer(page)
    expect(answer).to_contain_text("47 metres")
    page.get_by_role("button", name="Read 3 pages").click()
    expect(page.get_by_role("listitem").filter(has_text="/ferry")).to_be_visible()
    photograph(page, "playground-streaming")
    resumed.set()

    link = answer.get_by_role("link", name="[1.1]").first
    expect(link).to_be_visible()
    assert link.get_attribute("href").startswith(f"{world.urls['/lighthouse']}#:~:text=The%20Varn")
    expect(answer).to_contain_text("does not have 1952")
    expect(answer).not_to_contain_text("not checked")
    expect(page.get_by_text("[1] The Varn Point lighthouse")).to_have_count(1)
    photograph(page, "playground")

    langflow.run(MAIN, "Is Quillfeather the keeper of the ferry?")
    world.reset()
    say(page, "When did its last keeper leave?")
    expect(answer).to_contain_text("left the station in 1984")
    [prompt] = world.prompts
    assert QUESTION in str(prompt)
    assert "Quillfeather" not in str(prompt)


def test_slides_and_sheets_can_be_attached(page, world):
    world.script = lambda request: " ".join(
        f"{fact} [{chunk_with(fact, request)}]." for fact in ("No title here", "Rope")
    )
    start_chat(page, "basic-sonar")
    for name in ("slides.pptx", "book.xls"):
        attach(page, FILES / name)
    say(page, "What is in the plan, and what does the rope cost?")
    for place in ("slides.pptx, slide 3", "book.xls, sheet Q1 costs"):
        expect(page.get_by_role("link").filter(has_text=place).first).to_be_visible()
    photograph(page, "playground-office")


def test_attached_files_are_cited_by_name_and_page_and_open_there(page, langflow, world, tmp_path):
    budget, start = "The repair budget is 90,000 crowns.", "The repair starts in March."
    pages = [column([f"Chapter {number} is about the gulls of the estuary."]) for number in range(4)]
    (tmp_path / "report.pdf").write_bytes(report := pdf(*pages, column([budget])))
    (tmp_path / "plan.docx").write_bytes(docx(word_paragraph(start)))
    world.search.routes["/search"] = searxng_reply()
    world.script = lambda request: (
        " ".join(f"{fact[:-1]} [{chunk_with(fact, request)}]." for fact in (budget, start))
        + " %21[x]%28/tracker.png%29"
    )
    start_chat(page, "basic-sonar")
    for name in ("report.pdf", "plan.docx"):
        attach(page, tmp_path / name)
    say(page, "What is the repair budget, and when does the repair start?")
    card = page.get_by_role("link").filter(has_text="report.pdf, page 5")
    expect(card).to_be_visible()
    expect(page.get_by_role("link").filter(has_text="] plan.docx")).to_be_visible()
    photograph(page, "playground-upload")
    expect(page.locator("img[src*=tracker]")).to_have_count(0)
    expect(last_answer(page)).not_to_contain_text("found nothing")

    path = last_answer(page).get_by_role("link").first.get_attribute("href")
    assert path.endswith("report.pdf#page=5")
    assert card.get_attribute("href") == langflow.url + path
    opened = page.request.get(path)
    assert (opened.body(), opened.headers["content-disposition"][:6]) == (report, "inline")
    assert langflow.client_for(langflow.new_user_key()).get(path).status_code == 404


def test_an_answer_that_is_stopped_left_or_broken_off_is_kept_and_labelled(page, world, resumed):
    world.script = pausing(resumed)
    start_chat(page, MAIN)
    say(page, QUESTION)
    expect(last_answer(page)).to_contain_text("47 metres")
    page.get_by_test_id("button-stop").click()
    expect(page.get_by_test_id("button-send")).to_be_visible()
    photograph(page, "playground-stopped")
    expect(last_answer(page)).to_contain_text("not checked")
    expect(last_answer(page)).to_contain_text("47 metres")

    say(page, QUESTION)
    expect(page.get_by_test_id("div-chat-message").filter(has_text="47 metres")).to_have_count(2)
    chat = page.locator("[data-testid=session-selector][data-active]").inner_text()
    page.reload()
    open_playground(page)
    page.get_by_test_id("session-selector").filter(has_text=chat).click()
    kept = page.get_by_test_id("div-chat-message").filter(has_text=CUT_OFF).filter(has_text="47 metres")
    expect(kept).to_have_count(2)
    photograph(page, "playground-reloaded")

    def dying(request):
        yield from list(model_reply(answer_from_evidence(request)).body)[:16]
        raise ConnectionError

    world.script = lambda request: Reply(dying(request), content_type="text/event-stream")
    say(page, QUESTION)
    expect(kept).to_have_count(3)
    expect(last_answer(page)).to_contain_text("hung up before the reply was complete")

    world.script = lambda request: json_reply({"error": {"message": "Wrong key"}}, 401)
    say(page, QUESTION)
    expect(last_answer(page).get_by_text("CITEWELL_MODEL_API_KEY")).to_be_visible()
    photograph(page, "playground-error")


def test_an_image_in_a_broken_code_block_is_never_loaded_while_it_streams(page, world):
    said = f"- Yes [1.1]\n  ```\n![x]({world.sites[0].url}/tracker.png)\n\nThe end of a long answer [1.1]."
    world.script = lambda request: model_reply(said, pause=0.1)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    start_chat(page, "basic-sonar")
    say(page, QUESTION)
    expect(page.get_by_text("[1] The Varn Point lighthouse")).to_be_visible()
    assert not [url for url in requested if "tracker" in url]


def test_a_crawled_page_keeps_its_structure_and_is_stored_once(page, langflow, world):
    world.sites[0].routes["/manual"] = MANUAL
    start_chat(page, "visual-crawler")
    say(page, f"{world.sites[0].url}/manual")
    answer = last_answer(page)
    expect(answer.get_by_role("listitem")).to_have_text(["Trim the wick", "Wipe the lens"])
    expect(answer.get_by_role("cell", name="900 kg")).to_be_attached()
    expect(answer).to_contain_text("On night 29")
    answer.get_by_role("link", name="The lamp manual").evaluate("link => link.scrollIntoView()")
    photograph(page, "playground-page")
    flow_id = shipped("visual-crawler")["id"]
    stored = langflow.client.get("/api/v1/monitor/messages", params={"flow_id": flow_id}).json()
    assert "night 29" not in str([message["session_metadata"] for message in stored])

    say(page, "How tall is the lighthouse?")
    expect(answer).to_contain_text("holds no URL")
    expect(answer).not_to_contain_text("invalid_url")


def test_a_visitor_has_a_conversation_for_each_tab_and_is_told_of_no_setting(
    new_profile, langflow, world, tmp_path
):
    body = {"name": "Shared", "data": shipped()["data"], "access_type": "PUBLIC"}
    flow_id = langflow.client.post("/api/v1/flows/", json=body).raise_for_status().json()["id"]
    with closing(new_profile()) as profile:
        first, second = profile.new_page(), profile.new_page()
        first.goto(f"/playground/{flow_id}")
        say(first, QUESTION)
        expect(first.get_by_text("[1] The Varn Point lighthouse")).to_have_count(1)
        second.goto(f"/playground/{flow_id}")
        first.reload()
        for tab in (second, first):
            say(tab, "When did its last keeper leave?")
            expect(tab.get_by_text("[1] Keepers of Varn Point")).to_have_count(1)
        assert [QUESTION in str(prompt) for prompt in world.prompts] == [True, False, True]
        expect(first.get_by_text("[1] The Varn Point lighthouse")).to_have_count(1)

        (tmp_path / "notes.md").write_text("The repair budget is 90,000 crowns.")
        second.locator("input[type=file]").last.set_input_files(tmp_path / "notes.md")
        expect(second.get_by_text("cannot attach files")).to_be_visible()
        world.script = lambda request: json_reply({"error": {"message": "Wrong key"}}, 401)
        new_chat(second)
        say(second, QUESTION)
        expect(second.get_by_text("The language model failed.").first).to_be_visible()
        photograph(second, "playground-visitor")
        assert "CITEWELL" not in second.content()
