"""The Ask page in Chromium, against a real server. Screenshots go to screenshots/."""

import io
import re
import uuid
from urllib.parse import quote

from PIL import Image
from playwright.sync_api import expect

from tests.ask_page.reader import PHONE, pausing, saying
from tests.formats.samples import column, pdf
from tests.langflow_server import MAIN, set_field
from tests.servers import Reply, article, json_reply, searxng_reply
from tests.world import FACT, PAGES, QUESTION, answer_from_evidence

WRONG = "The Varn Point lighthouse is 93 metres tall"
TOLL = "The toll for a lorry is 38 crowns."
RICH = r"""## Height

It is 47 metres tall [@], and a ticket costs $5 or $8. Its range is $d = \sqrt{2Rh}$.

\[
d
=
\frac{a}{b}
\]

| Part | Metres |
| --- | --: |
| Tower [@] | 47 |

```python
height = [1.1]  # metres
```
"""
DROP = """() => {
  const dataTransfer = new DataTransfer();
  const rows = Array.from({length: 60}, (_, n) => `berth ${n},${n == 41 ? "Kestrel" : "none"},${700 + n}`);
  dataTransfer.items.add(new File([["berth,vessel,fee", ...rows].join("\\n")], "berths.csv"));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def unique(question):
    """The server remembers searches, and the user's threads outlast a test."""
    return f"{question} ({uuid.uuid4().hex[:6]})"


def test_signing_in_and_out(open_page, account):
    reader = open_page(cookies=())
    page = reader.page
    page.get_by_label("Username").fill(account["username"])
    page.get_by_label("Password").fill("not the password")
    reader.button("Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That username or password is wrong.")
    reader.inspect("sign-in")
    page.get_by_label("Password").fill(account["password"])
    page.keyboard.press("Enter")
    expect(reader.box).to_be_focused()
    reader.button("Filters").click()
    reader.inspect("empty")
    reader.button("Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()


def test_an_answer_streams_after_its_steps_and_sources_and_outlasts_a_reload(reader, world):
    with pausing(
        world, "The Varn Point lighthouse is 47 metres tall", " and was completed in 1871."
    ) as go_on:
        reader.send(QUESTION)
        expect(reader.answer).to_contain_text("47 metres")
        expect(reader.turn.get_by_label("Sources")).to_contain_text("The Varn Point lighthouse")
        reader.turn.get_by_text("Writing").click()
        expect(reader.turn.locator(".steps")).to_contain_text(re.compile(r"Searched.*Read \d page", re.S))
        reader.inspect("writing")
        reader.page.reload()
        expect(reader.answer).to_contain_text("47 metres")
        go_on.set()
        reader.wait_for("done")
    expect(reader.answer).to_contain_text("47 metres tall and was completed in 1871")
    expect(reader.page.get_by_role("status")).to_contain_text("The answer is ready.")
    streamed = reader.turn.inner_text()
    reader.page.reload()
    assert reader.turn.inner_text() == streamed


def test_tables_code_and_maths_are_drawn(reader, world):
    world.script = saying(RICH)
    reader.ask(QUESTION)
    expect(reader.answer.get_by_role("cell", name="47")).to_have_css("text-align", "right")
    expect(reader.answer.locator("pre")).to_have_text("height = [1.1]  # metres")
    expect(reader.answer.locator("math msqrt")).to_be_visible()
    expect(reader.answer.locator("math[display=block] mfrac")).to_be_visible()
    expect(reader.answer).to_contain_text("costs $5 or $8.")
    reader.inspect("formats")


def test_a_citation_shows_its_sentence_and_opens_the_page_there(reader, world):
    dated = '<meta property="article:published_time" content="2024-03-09">'
    path = f"/{uuid.uuid4().hex}"
    world.sites[0].routes[path] = article(*PAGES["/lighthouse"], head=dated)
    url, denied = world.sites[0].url + path, world.sites[1].url + "/denied"
    world.search.routes["/search"] = searxng_reply(
        (url, "Varn Point", FACT), (denied, "Varn Point", QUESTION)
    )
    reader.ask(unique(QUESTION))
    citation = reader.answer.get_by_role("link")
    expect(citation).to_have_text("[1]")
    expect(reader.turn).to_contain_text("1 of 1 claim confirmed")
    reader.turn.get_by_text("1 page could not be read").click()
    expect(reader.turn.get_by_text("The site answered 403.")).to_be_visible()

    citation.hover()
    expect(reader.card.locator("mark")).to_have_text(FACT[:-1])
    expect(reader.card).to_contain_text(re.compile(r"127\.0\.0\.11\s+9 Mar 2024"))
    reader.inspect("citation")
    reader.box.hover()
    expect(reader.card).to_have_count(0)

    reader.turn.get_by_label("Sources").get_by_role("link").last.focus()
    reader.page.keyboard.press("Tab")
    expect(reader.card).to_be_visible()
    expect(citation).to_have_accessible_description(re.compile("47 metres tall"))
    reader.page.keyboard.press("Escape")
    expect(reader.card).to_have_count(0)
    assert citation.get_attribute("href").startswith(f"{url}#:~:text=The%20Varn%20Point")
    with reader.page.context.expect_page() as opened:
        reader.page.keyboard.press("Enter")
    expect(opened.value).to_have_title("The Varn Point lighthouse")


def test_a_doubted_claim_is_explained_on_screen_in_markdown_and_on_paper(open_page, world):
    world.script = saying(f"{FACT[:-1]} [@]. {WRONG} [@].")
    reader = open_page(permissions=["clipboard-read", "clipboard-write"])
    page = reader.page
    reader.ask(QUESTION)
    doubt = reader.answer.locator(".doubt")
    expect(doubt).to_have_text(WRONG)
    expect(doubt).to_have_css("text-decoration-line", "underline")
    reader.turn.get_by_text("1 of 2 claims confirmed").click()
    expect(reader.turn.locator(".verdict blockquote")).to_contain_text(FACT)
    doubt.hover()
    expect(reader.card).to_contain_text(re.compile("Not supported.*93.*47 metres", re.S))
    reader.inspect("doubt")
    page.keyboard.press("Escape")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    markdown = download.value.path().read_text()
    assert markdown.startswith(f"# {QUESTION}\n\n{FACT[:-1]} [1]. {WRONG} [1]\N{NO-BREAK SPACE}⚠.")
    assert f"\\[1\\] [The Varn Point lighthouse]({world.urls['/lighthouse']})" in markdown
    reader.button("Copy").click()
    expect(reader.button("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == markdown

    page.emulate_media(media="print")
    expect(reader.turn.get_by_text(world.urls["/lighthouse"])).to_be_visible()
    expect(page.locator("button:visible, nav:visible, textarea:visible")).to_have_count(0)


def test_stopping_failing_retrying_and_following_up(reader, world):
    with pausing(world, "The lighthouse is very tall and", " white."):
        reader.send(QUESTION)
        expect(reader.answer).to_contain_text("very tall")
        reader.button("Stop").click()
        reader.wait_for("stopped")
    reader.page.reload()
    expect(reader.turn).to_contain_text(re.compile("very tall.*You stopped this answer", re.S))

    world.script = saying(json_reply({"error": {"message": "The model is not loaded."}}, 400))
    reader.button("Retry").click()
    expect(reader.page.locator(".failure")).to_contain_text("The model is not loaded.")
    reader.inspect("failed")

    with pausing(world, "The Varn Point lighthouse is 47 metres", " tall.") as go_on:
        world.model.calls.clear()
        reader.button("Retry").click()
        while not any("follow-up questions" in str(call.body) for call in world.model.calls):
            reader.page.wait_for_timeout(50)
        reader.page.wait_for_timeout(300)
        go_on.set()
        reader.wait_for("done")
    expect(reader.turns).to_have_count(1)

    world.script = answer_from_evidence
    reader.button("Who designed the Varn Point lighthouse?").click()
    expect(reader.turns).to_have_count(2)
    reader.wait_for("done")
    # Another flow answers this turn, and still knows the others.
    reader.page.get_by_label("Quick").check()
    reader.ask("When did its last keeper leave?")
    assert QUESTION in str(world.prompts[-1])
    expect(reader.turn).to_contain_text(re.compile("in 1984.*was not checked", re.S))
    reader.page.reload()
    expect(reader.turns).to_have_count(3)
    expect(reader.page.get_by_label("Quick")).to_be_checked()


def test_choices_reach_the_search_and_a_bad_one_keeps_the_question(reader, world):
    page, question = reader.page, unique(QUESTION)
    page.get_by_label("Research", exact=True).check()
    page.get_by_label("Where to search").select_option("Web")
    reader.button("Filters").click()
    page.get_by_label("Focus").select_option("News")
    page.get_by_label("From", exact=True).fill("2030-01-01")
    page.get_by_label("Until").fill("2020-01-01")
    reader.box.fill(question)
    reader.button("Ask").click()
    expect(page.get_by_role("alert")).to_contain_text("is later than")
    expect(reader.box).to_have_value(question)
    for label in ("From", "Until"):
        page.get_by_label(label, exact=True).fill("")
    page.get_by_label("Published").select_option("Past year")
    page.get_by_label("Sites").fill("-127.0.0.12")
    reader.ask(question)
    asked = world.search.calls[0].query
    assert (asked["categories"], asked["time_range"]) == ("news", "year")
    assert any(b"Outline a research report" in call.body for call in world.model.calls)
    expect(reader.turn.get_by_label("Sources")).not_to_contain_text("127.0.0.12")
    expect(reader.turn.locator(".chips li")).to_have_text(["Web", "News", "Past year", "-127.0.0.12"])


def test_a_pdf_opens_at_its_page_and_a_dropped_table_at_its_row(reader, world):
    page, panel = reader.page, reader.page.get_by_role("dialog", name="Document")
    pages = (
        column(["The harbour opens at six in the morning."]),
        column(["Charges are due on arrival.", TOLL]),
    )
    reader.attach("tolls..2030.pdf", pdf(*pages))
    world.script = saying(f"{TOLL[:-1]} [@].", about=TOLL)
    page.get_by_label("Where to search").select_option("Documents")
    reader.ask("What is the toll for a lorry?")
    assert world.queries == []
    reader.answer.get_by_role("link").click()
    expect(panel).to_contain_text("page 2")
    expect(panel.locator(".picture rect").first).to_be_in_viewport()
    expect(panel.locator("mark")).to_have_text(TOLL[:-1])
    reader.inspect("pdf")
    original = panel.get_by_role("link", name="Open the original").evaluate("link => link.href")
    assert original.endswith("#page=2")
    assert page.request.get(original).body().startswith(b"%PDF")
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()
    expect(reader.turn.get_by_label("Sources")).to_contain_text("Read in full")

    page.evaluate(DROP)
    world.script = saying("The vessel Kestrel lies at berth 41, for a fee of 741 [@].", about="Kestrel")
    reader.ask("Where does the Kestrel lie?")
    reader.answer.get_by_role("link").click()
    expect(panel.locator("mark", has_text="Kestrel")).to_be_in_viewport()
    expect(panel.get_by_role("columnheader", name="vessel")).to_be_in_viewport()


def test_pictures_and_all_else_come_from_this_server_and_the_page_is_small(reader, world, langflow):
    Image.new("RGB", (900, 600), "teal").save(png := io.BytesIO(), "PNG")
    site = world.sites[0]
    site.routes["/tower.png"] = Reply(png.getvalue(), content_type="image/png")
    site.routes["/fake.png"] = Reply("<svg><script>alert(1)</script></svg>", content_type="image/png")
    found = {"url": world.urls["/lighthouse"], "title": "The tower", "content": FACT}
    results = [found | {"img_src": f"{site.url}/{name}.png"} for name in ("tower", "fake")]
    world.search.routes["/search"] = json_reply({"results": results})
    requested = []
    reader.page.on("request", lambda request: requested.append(request.url))
    loaded = "performance.getEntries().reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)"
    assert 20_000 < reader.page.evaluate(loaded) < 100_000
    reader.page.reload()
    reader.button("Filters").click()
    reader.page.get_by_label("Show pictures").check()
    reader.ask(unique(QUESTION))
    pictures = reader.turn.get_by_label("Pictures").get_by_role("img")
    expect(pictures).to_have_count(1)
    expect(pictures).to_have_js_property("naturalWidth", 480)
    assert all(url.startswith(f"{langflow.url}/ask") for url in requested)


def test_text_from_users_pages_files_and_the_model_stays_text(reader, world):
    markup = "<img src=x onerror=noteFault('ran')><b>bold</b>"
    words = f"The buoy is red. {markup} [a link](javascript:noteFault('ran'))"
    reader.attach("<b>buoy.html", article(markup, words).encode())
    world.script = saying(f"The buoy is red [@]. {markup} ![a](/x) $\\text{{{markup}}}$", about="buoy is red")
    reader.ask(f"What colour is the buoy? {markup}")
    reader.answer.get_by_role("link").first.click()
    expect(reader.page.get_by_role("dialog", name="Document")).to_contain_text(markup)
    expect(reader.turn.get_by_role("heading").first).to_contain_text(markup)
    expect(reader.answer).to_contain_text(markup)
    expect(reader.page.locator("img:not(.brand img), b:text-is('bold'), [href^=javascript]")).to_have_count(0)
    original = reader.page.get_by_role("link", name="Open the original").evaluate("link => link.href")
    assert reader.page.request.get(original).headers["content-disposition"].startswith("attachment")


def test_a_question_typed_while_the_page_still_loads_is_kept(reader):
    page, question, held = reader.page, unique(QUESTION), []
    page.route("**/composer.js", lambda route: held.append(route))
    with page.expect_request("**/composer.js"):
        page.get_by_role("link", name="New question").click()
    reader.box.fill(question)
    reader.button("Ask").click(force=True)
    reader.box.press("Enter")
    held[0].continue_()
    reader.button("Ask").click()
    reader.wait_for("done")
    expect(reader.turn).to_contain_text(question)


def test_threads_are_found_renamed_and_deleted(reader, world):
    page, name = reader.page, unique("Towers, 100%")
    reader.ask(unique(QUESTION))
    first = page.url
    page.get_by_role("link", name="New question").click()
    reader.ask(unique("How long does the ferry take?"))
    threads = page.locator("#threads li")
    expect(threads.first).to_contain_text("ferry")

    threads.nth(1).hover()
    threads.nth(1).get_by_label("Rename").click()
    page.get_by_label("Name", exact=True).fill(name)
    reader.inspect("rename")
    page.keyboard.press("Enter")
    expect(threads.nth(1)).to_have_text(name)
    find = page.get_by_label("Find a thread")
    find.fill("carries 60 CARS")
    expect(threads).to_have_count(1)
    expect(threads).to_contain_text("ferry")
    find.fill(name)
    page.get_by_role("link", name=name).click()
    expect(page).to_have_url(first)
    page.wait_for_load_state()

    page.locator("#threads li:has([aria-current])").hover()
    page.locator("#threads li:has([aria-current])").get_by_label("Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(reader.turns).to_have_count(0)
    expect(page.get_by_role("link", name=name)).to_have_count(0)
    assert page.goto(first).status == 404
    reader.inspect("missing")


def test_the_address_bar_asks_the_web_and_another_sites_link_only_fills_the_box(open_page, langflow, serve):
    question = "Tell me, how tall is the Varn Point lighthouse?"
    # The login has run out, and is renewed.
    reader = open_page(cookies=["refresh_token_lf"])
    page = reader.page
    expect(reader.box).to_be_visible()
    description = page.request.get(page.locator("link[rel=search]").evaluate("link => link.href")).text()
    address = re.search('template="(.*?)"', description)[1].replace("{searchTerms}", quote(question))
    page.goto(address)
    reader.wait_for("done")
    expect(reader.turn).to_contain_text(re.compile(rf"{re.escape(question)}\s+Web\s"))

    page.context.clear_cookies(name="access_token_lf")
    page.goto(serve({"/": f'<a href="{address}">Ask</a>'}, "127.0.0.14").url)
    page.get_by_role("link").click()
    expect(reader.box).to_have_value(question)
    expect(page).to_have_url(re.compile(r"\?draft="))
    expect(page.locator("[data-at-once], article")).to_have_count(0)


def test_an_answer_leads_to_its_flow_and_an_edit_there_shows_here(reader, world, user):
    reader.ask(QUESTION)
    with reader.page.context.expect_page() as opened:
        reader.page.get_by_role("link", name="Open the flow").click()
    expect(opened.value.get_by_text("Claim Verifier", exact=True).first).to_be_visible()
    path = f"/api/v1/flows/{opened.value.url.split('/flow/')[1][:36]}"
    opened.value.close()
    flow, edited = user.get(path).json(), user.get(path).json()
    assert flow["endpoint_name"] == MAIN
    set_field(edited, "AnswerLLM", "temperature", 0.77)
    user.patch(path, json={"data": edited["data"]}).raise_for_status()
    try:
        reader.button("Retry").click()
        expect(reader.turns).to_have_count(2)
        reader.wait_for("done")
    finally:
        user.patch(path, json={"data": flow["data"]}).raise_for_status()
    assert 0.77 in [call.json.get("temperature") for call in world.model.calls if call.method == "POST"]


def test_on_a_phone_a_tap_shows_the_passage_and_the_card_opens_the_document(open_page, world):
    reader = open_page(**PHONE)
    page, salary = reader.page, "The salary of the harbour master is 81,500 crowns"
    reader.inspect("phone-empty")
    world.script = saying(f"{salary} [@].", about=salary)
    reader.ask("folder:///payroll.md")
    reader.answer.get_by_role("link").tap()
    expect(reader.card.locator("mark")).to_have_text(salary)
    reader.inspect("phone-citation")
    reader.card.get_by_role("link").tap()
    expect(page.get_by_role("dialog", name="Document").locator("mark")).to_have_text(salary)
    reader.inspect("phone-document")
    reader.button("Close the document").tap()
    reader.button("Threads").tap()
    expect(page.locator("[aria-current]")).to_be_visible()
    reader.inspect("phone-threads")
