"""Whole conversations, with a model that answers from its prompt and whose plans are unusable."""

import json
import threading

import pytest

from citewell.events import SourcesFixed, Token
from citewell.pipelines import AGENT, BASIC, MAIN
from citewell.question.parse import parse_request
from citewell.readable import readable
from citewell.records import Upload
from tests.servers import model_reply, searxng_reply
from tests.world import FACT, PAGES, QUESTION, answer_from_evidence, chunk_with

LEASE = b"The lease of the boathouse costs 900 crowns a month.\n\nThe notice period is three months."
NEW_LEASE = LEASE.replace(b"900", b"950")


class Client:
    """Keeps only the text of a conversation, and sends its files each time."""

    def __init__(self, engine, world):
        self.engine, self.world = engine, world
        self.messages, self.uploads = [], []

    async def say(self, text, pipeline=MAIN, fields=None, **files):
        for server in self.world.servers:
            server.calls.clear()
        self.uploads = [upload.replace(turns_ago=upload.turns_ago + 1) for upload in self.uploads]
        self.uploads += [Upload(name=f"{name}.txt", content=content) for name, content in files.items()]
        self.messages.append({"role": "user", "content": text})
        request = json.dumps({"messages": self.messages, **(fields or {})})
        run = await self.engine.run(parse_request(request, self.uploads), pipeline)
        self.messages.append({"role": "assistant", "content": readable(run)})
        return run

    @property
    def went_out(self):
        return any(server.calls for server in [self.world.search, *self.world.sites])


@pytest.fixture
def client(engine, world):
    return Client(engine, world)


def cite_the_first_chunk(request):
    return "It is as written [1.1]."


def is_plan(request):
    return "search planner" in request["messages"][0]["content"]


def files_in(run):
    return {
        source.url.removeprefix("upload:///") for source in run.sources if source.url.startswith("upload:")
    }


@pytest.mark.parametrize(
    ("message", "pipeline"),
    [
        ("shorter", MAIN),
        ("Can you put it in a table?", BASIC),
        ("translate that to German", AGENT),
    ],
)
async def test_a_rework_has_the_last_answers_evidence_and_opens_nothing(client, message, pipeline):
    await client.say(QUESTION, pipeline)
    await client.say("thanks", pipeline)
    run = await client.say(message, pipeline)
    assert [FACT in chunk.text for chunk in run.chunks] == [True]
    assert (run.pages, client.went_out, run.warnings, run.evidence_gap) == ([], False, [], False)
    assert client.world.prompts[0][-1]["content"].count(message) == 1


async def test_a_rework_of_an_answer_that_is_not_remembered_searches_its_question(client):
    await client.say("How long does the ferry take?")
    client.messages += [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "Tall [1]."}]
    run = await client.say("shorter")
    assert (run.question, client.world.queries) == (QUESTION, [QUESTION])


@pytest.mark.parametrize("first", [[QUESTION], []])
async def test_thanks_and_greetings_get_a_reply_with_no_search_and_no_model(client, first):
    for question in first:
        await client.say(question)
    run = await client.say("Thanks!" if first else "Hello")
    assert (readable(run), run.claims) == ("Glad to help. What would you like to know?", [])
    assert not client.went_out
    assert client.world.model.calls == []


async def test_try_again_repeats_the_question(client):
    await client.say(QUESTION)
    await client.say("try again")
    run = await client.say("again please")
    assert (run.request.query, run.request.history) == (QUESTION, [])
    assert FACT[:-1] in run.answer


async def test_what_was_cited_stays_when_the_search_no_longer_finds_it(client, world):
    await client.say(QUESTION)
    world.search.routes["/search"] = searxng_reply((world.urls["/ferry"], *PAGES["/ferry"][:2]))
    assert FACT[:-1] in (await client.say("When was it completed?")).answer
    denied = await client.say("And in which year?", fields={"search_domain_filter": ["-127.0.0.11"]})
    assert FACT not in str(denied.prompt[-1])


async def test_an_attachment_stays_without_taking_over(client, world):
    world.script = cite_the_first_chunk
    for message, files, searched in [
        ("What does the boathouse cost?", {"lease.txt"}, False),
        ("Can it be shortened?", {"lease.txt"}, False),
        (QUESTION, set(), True),
        ("how much does it cost?", set(), True),
        ("How long is the notice period?", {"lease.txt"}, False),
        ("Search the web: is that notice period usual?", {"lease.txt"}, True),
        ("how do tides work", set(), True),
        ("What else is in the document?", {"lease.txt"}, False),
    ]:
        run = await client.say(message, **({} if client.messages else {"lease": LEASE}))
        assert (files_in(run), bool(world.queries)) == (files, searched), message
    assert (run.question, run.intent.whole) == (message, "summary")


async def test_a_new_file_is_compared_with_an_earlier_one(client, world):
    world.script = cite_the_first_chunk
    await client.say("Summarise this", lease=LEASE)
    await client.say(QUESTION)
    run = await client.say("Compare this with the first document", renewal=NEW_LEASE)
    assert (files_in(run), run.intent.whole, client.went_out) == (
        {"lease.txt", "renewal.txt"},
        "comparison",
        False,
    )
    assert files_in(await client.say("Summarise the first file")) == {"lease.txt"}


async def test_a_name_that_the_attached_file_lacks_is_searched_for(client):
    assert FACT[:-1] in (await client.say(QUESTION, lease=LEASE)).answer


async def test_the_model_may_know_a_rework_that_the_rules_do_not(client, world):
    await client.say(QUESTION)
    world.script = lambda request: (
        '{"needs": "last_answer"}' if is_plan(request) else answer_from_evidence(request)
    )
    run = await client.say("my grandmother would never understand")
    assert (run.intent.needs, run.pages, FACT[:-1] in run.answer) == ("last_answer", [], True)


async def test_the_users_words_are_searched_once_while_the_model_plans(client, world):
    searched, results = threading.Event(), world.search.routes["/search"]
    world.search.routes["/search"] = lambda call: (searched.set(), results)[1]

    def script(request):
        if not is_plan(request):
            return answer_from_evidence(request)
        early = searched.wait(5) and not any(
            site.calls and site.calls[-1].path != "/robots.txt" for site in world.sites
        )
        return json.dumps({"queries": [f"lighthouse early {early}"]})

    world.script = script
    await client.say("Compare the lighthouse and the ferry")
    assert world.queries == ["Compare the lighthouse and the ferry", "lighthouse early True"]


class TestAPlanThatIsStillBeingWritten:
    """The model writes slowly, and names a search at the very end that only a whole plan would hold."""

    async def searches(self, client, message, **plan):
        written = json.dumps(plan | {"queries": [*plan.get("queries", []), "Varn lighthouse " * 6 + "last"]})
        client.world.script = lambda request: (
            model_reply(written, pause=0.02) if is_plan(request) else answer_from_evidence(request)
        )
        run = await client.say(message)
        assert sorted(client.world.queries) == sorted({*run.plan.queries, *client.world.queries[:1]})
        assert not run.warnings
        return ["the last" if query.endswith("last") else query for query in run.plan.queries]

    async def test_sides_that_the_model_confirms_are_searched_at_once(self, client):
        asked = "Compare Varn and Orla"
        assert await self.searches(client, asked, parts=["Varn", "Orla"]) == [asked, "Varn", "Orla"]

    async def test_other_sides_are_waited_for(self, client):
        assert await self.searches(client, "Varn vs Orla", parts=[]) == ["Varn vs Orla", "the last"]

    async def test_a_follow_up_goes_on_with_the_search_that_it_has(self, client):
        await client.say(QUESTION)
        question = "When was the Varn Point lighthouse completed?"
        queries = await self.searches(
            client, "When was it completed?", needs="search", question=question, parts=[]
        )
        assert queries == client.world.queries
        assert len(queries) == 1

    async def test_a_follow_up_that_the_rules_misread_is_searched_anew(self, client):
        await client.say(QUESTION)
        question = "How many cars does the Varn ferry carry?"
        assert await self.searches(client, "And that boat?", needs="search", question=question, parts=[]) == [
            question
        ]

    async def test_a_follow_up_in_parts_is_waited_for(self, client):
        await client.say(QUESTION)
        plan = {"needs": "search", "question": "How old is each Varn light?", "parts": ["Varn", "Orla"]}
        assert "the last" in await self.searches(client, "How old is each of them?", **plan)

    async def test_nothing_is_searched_early_once_an_answer_has_quoted_a_file(self, client):
        client.messages = [
            {"role": "user", "content": "What notice does the boathouse lease require?"},
            {"role": "assistant", "content": "Three months [1].\n\n[1] upload:///lease.txt"},
        ]
        question = "How tall is the boathouse at Varn Point?"
        await self.searches(client, "How tall is it?", needs="search", question=question, parts=[])
        assert client.world.queries == [question]

    async def test_another_language_waits_for_one_translation(self, client):
        asked, own = "Wie hoch ist der Leuchtturm von Varn Point?", "Leuchtturm Varn Point Hoehe"
        english = "What is the height of the Varn Point lighthouse"
        assert await self.searches(client, asked, parts=[], queries=[own, english]) == [asked, own, english]

    async def test_a_rework_opens_no_page(self, client):
        await client.say(QUESTION)
        assert await self.searches(client, "my grandmother would never understand", needs="last_answer") == []
        assert not any(site.calls for site in client.world.sites)


class TestSecondSearch:
    ASKED = "How long does the crossing near the Varn Point lighthouse take?"
    ANSWER = PAGES["/ferry"][1]

    @pytest.fixture(autouse=True)
    def only_orla_finds_the_ferry(self, world):
        def search(call):
            path = "/ferry" if "Orla" in call.query["q"] else "/lighthouse"
            return searxng_reply((world.urls[path], *PAGES[path][:2]))

        world.search.routes["/search"] = search

    def script(self, plan):
        def reply(request):
            if is_plan(request):
                return plan
            chunk_id = chunk_with(self.ANSWER, request)
            return f"{self.ANSWER[:-1]} [{chunk_id}]." if chunk_id else "[no answer] No crossing is named."

        return reply

    @pytest.mark.parametrize("plan", ['{"queries": ["Orla estuary crossing"]}', "I cannot help."])
    async def test_a_gap_is_searched_for_and_never_shown(self, engine, world, plan):
        world.script, events = self.script(plan), []
        response = await engine.ask(self.ASKED, on_event=events.append)
        assert "".join(event.text for event in events if isinstance(event, Token)) == response["answer"]
        assert self.ANSWER[:-1] in response["answer"]
        assert [len(event.run.sources) for event in events if isinstance(event, SourcesFixed)] == [2]
        assert (len(world.queries), response["metrics"]["evidence_gap"]) == (2, False)

    async def test_a_gap_that_remains_is_admitted_without_a_second_answer(self, engine, world):
        world.script, events = self.script('{"queries": ["Varn Point crossing"]}'), []
        response = await engine.ask(self.ASKED, on_event=events.append)
        assert "".join(event.text for event in events if isinstance(event, Token)) == "No crossing is named."
        assert (response["metrics"]["evidence_gap"], len(world.queries), len(world.prompts)) == (True, 2, 1)

    async def test_no_word_of_a_file_shapes_the_search(self, client, world):
        world.script = lambda request: (
            json.dumps({"queries": [f"crossing {'boathouse' in str(request)}"]})
            if is_plan(request)
            else "[no answer]"
        )
        await client.say(self.ASKED, lease=LEASE)
        assert world.queries[1:] == ["crossing False"]

    async def test_an_answer_makes_no_second_search(self, engine, world):
        await engine.ask(QUESTION)
        assert world.queries == [QUESTION]
        assert not any(is_plan(call.json) for call in world.model.calls if call.method == "POST")
