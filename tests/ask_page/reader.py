"""A person at the Ask page, in a browser or over plain HTTP, and models to answer them."""

import json
import re
import threading
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.langflow.browser import SCREENSHOTS
from tests.servers import Reply, model_reply
from tests.world import FACT, answer_from_evidence, chunk_with

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
# Fetching the style sheets again, as axe would, is against the page's policy.
FINDINGS = """async () => (await axe.run({preload: false})).violations
  .filter((found) => ["serious", "critical"].includes(found.impact))
  .flatMap((found) => found.nodes.map((node) => `${found.id}: ${node.html}`))"""


class Reader:
    def __init__(self, page, axe):
        self.page, self._axe = page, axe
        self.box = page.get_by_label("Your question")
        self.turns = page.get_by_role("article")
        self.turn = self.turns.last
        self.answer = self.turn.locator(".answer")
        self.card = page.locator(".card:visible")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def send(self, question):
        count = self.turns.count()
        self.box.fill(question)
        expect(self.page.locator("#send")).to_be_enabled()
        self.box.press("Enter")
        expect(self.turns).to_have_count(count + 1)

    def ask(self, question):
        self.send(question)
        self.wait_for("done")

    def wait_for(self, state):
        expect(self.turn).not_to_have_attribute("data-state", "running")
        assert self.turn.get_attribute("data-state") == state, self.turn.inner_text()

    def attach(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        with self.page.expect_file_chooser() as chooser:
            self.button("Attach files").click()
        chooser.value.set_files(file)

    def inspect(self, name):
        """In light and dark: a screenshot, no serious finding from axe, and nothing wider than the window."""
        self.page.evaluate(self._axe)
        for scheme in ("dark", "light"):
            self.page.emulate_media(color_scheme=scheme)
            self.page.screenshot(path=SCREENSHOTS / f"ask-{name}-{scheme}.png", caret="initial")
            assert self.page.evaluate(FINDINGS) == []
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]


def saying(answer, about=FACT):
    """A model's script. Each `[@]` in its answer cites the chunk that holds `about`."""

    def script(request):
        is_asked = "<sources>" in str(request["messages"][-1]["content"])
        if not is_asked or "follow-up questions" in str(request["messages"][-1]["content"]):
            return answer_from_evidence(request)
        said = answer() if callable(answer) else answer
        return said.replace("[@]", f"[{chunk_with(about, request)}]") if isinstance(said, str) else said

    return script


@contextmanager
def pausing(world, before, after):
    """The model writes `before`, and `after` only once the event is set."""
    go_on = threading.Event()

    def pieces():
        yield next(model_reply(before, piece=len(before)).body)
        go_on.wait(120)
        yield from model_reply(after).body

    world.script = saying(lambda: Reply(pieces(), content_type="text/event-stream"))
    try:
        yield go_on
    finally:
        go_on.set()


def patches_in(lines):
    return (patch for line in lines if line for patch in json.loads(line.removeprefix("data: ")))


def post_question(client, question, path="/ask/threads", files=None, **choices):
    """The HTML of the finished turn."""
    response = client.post(path, data={"question": question, **choices}, files=files).raise_for_status()
    return list(patches_in(response.text.split("\n")))[-1]["html"]


def paths_of(turn):
    """The paths of a turn's thread, and of the turn itself."""
    path, thread = re.search(r'data-path="(.*?)" data-thread="(.*?)"', turn).groups()
    return f"/ask/threads/{thread}", f"/ask/{path}"
