import asyncio
import json
import re
from dataclasses import replace

import pytest

from citewell.errors import ModelFailed
from citewell.events import Progress, SourcesFixed, Token
from citewell.pipelines import RESEARCH
from citewell.question.parse import parse_request
from citewell.records import Upload
from citewell.text import estimate_tokens
from tests.agent.conftest import SmallWeb
from tests.question.scripted import STALL, ScriptedModel
from tests.world import chunk_with

REQUEST = "Write a two-page comparison of Tidewell and Oyen."
OUTLINE = {
    "title": "Tidewell and Oyen",
    "words": 1000,
    "sections": [
        {"title": "Tidewell", "queries": ["Tidewell founded"], "as_table": False},
        {"title": "Oyen", "queries": ["Oyen born"], "as_table": False},
        {"title": "Compared", "queries": [], "as_table": True},
    ],
}
FACTS = {"Tidewell": "Tidewell was founded by Marit Oyen in 2011", "Oyen": "Marit Oyen was born in Tromso"}
PATENTS = "The annex lists seven patents"


def cited(fact, prompt):
    chunk_id = chunk_with(fact, {"messages": [{"content": prompt}]})
    return f"{fact} [{chunk_id}]" if chunk_id else ""


def capable(prompt):
    facts = [line for fact in (*FACTS.values(), PATENTS) if (line := cited(fact, prompt))]
    if prompt.startswith("Outline"):
        return OUTLINE
    if prompt.startswith("You take notes"):
        lacks = (
            "MISSING: How many patents does the annex list?"
            if FACTS["Tidewell"] in prompt
            else "MISSING: None"
        )
        return "\n".join([*facts, "MISSING: Who insures it?" if PATENTS in prompt else lacks])
    if "as one Markdown table" in prompt:
        return "| Subject | Fact |\n| --- | --- |\n" + "\n".join(
            f"| {n} | {fact} |" for n, fact in enumerate(facts, 1)
        )
    return "<think>Let me see.</think>## Its own heading\n\n" + " ".join(f"{fact}." for fact in facts)


class Model(ScriptedModel):
    window = 16_384

    async def reply(self, messages, generation, *, on_text=None, **more):
        reply = await super().reply(messages, generation, **more)
        for start in range(0, len(reply.text) if on_text else 0, 7):
            on_text(reply.text[start : start + 7])
            await asyncio.sleep(0)
        return reply


@pytest.fixture
def web(serve):
    return SmallWeb(serve)


@pytest.fixture
def research(web, make_context):
    async def conduct(model, request=REQUEST, uploads=(), **limits):
        context, run = make_context(model, searxng_url=web.engine.url), parse_request(request, uploads)
        for stage in RESEARCH.stages:
            own = limits if stage.name == "Section Researcher" else {}
            run = await stage(run, context, **{**RESEARCH.options_of(stage), **own})
        return run

    return conduct


def headings(run):
    return re.findall(r"^#+ .*", run.answer, re.M)


async def test_a_report_has_a_summary_its_sections_a_table_and_its_gaps(research, web, events):
    run = await research(Model(capable))

    titles = ["Summary", "Tidewell", "Oyen", "Compared", "Gaps and disagreements"]
    assert headings(run) == ["# Tidewell and Oyen", *(f"## {title}" for title in titles)]
    assert sorted(web.queries) == ["How many patents does the annex list?", "Oyen born", "Tidewell founded"]
    texts = {chunk.chunk_id: chunk.text for chunk in run.chunks}
    for fact in (*FACTS.values(), PATENTS):
        ids = re.findall(rf"{fact} \[([\d.]+)\]", run.answer)
        assert (len(ids), len(set(ids)), fact in texts[ids[0]]) == (3, 1, True)
    assert run.answer.endswith("answers these:\n\n- Who insures it?")
    assert len(run.claims) == 9
    assert "".join(event.text for event in events if isinstance(event, Token)) == run.answer
    steps = [event for event in events if isinstance(event, Progress | SourcesFixed)][1:]
    assert steps[0] == Progress("Outlined", ["Tidewell", "Oyen", "Compared"])
    assert steps[3] == Progress("Researched 3 of 3 sections", ["✓ Tidewell", "✓ Oyen", "✓ Compared"])
    assert isinstance(steps[4], SourcesFixed)


async def test_the_length_that_was_asked_for_is_shared_among_the_parts(research):
    model = Model(capable)
    await research(model)

    assert re.findall(r"in about (\d+) words", "".join(model.prompts)) == ["150", "283", "283"]


async def test_a_disagreement_is_listed_only_with_both_of_its_chunks(research):
    def script(prompt):
        ids = re.findall(r"Chunk (\[[\d.]+\])", prompt)
        if prompt.startswith('You take notes for the section "Oyen"'):
            return (
                f"CONFLICT: The notices differ on the berth {ids[0]}{ids[1]}.\nCONFLICT: None {ids[0]}[9.9]."
            )
        return capable(prompt)

    closing = (await research(Model(script))).answer.partition("The sources disagree here:")[2]

    assert re.fullmatch(r"\n\n- The notices differ on the berth (\[[\d.]+\]){2}\.", closing)


async def test_every_call_fits_a_small_window(research):
    model = Model(capable)
    model.window = 4096
    run = await research(model)

    assert all(fact in run.answer for fact in FACTS.values())
    assert max(map(estimate_tokens, model.prompts)) < 2800


@pytest.mark.parametrize(
    ("limits", "said", "searches"),
    [({"max_searches": 2}, "2 searches", 2), ({"max_total_tokens": 4000}, "4,000 tokens", 2)],
)
async def test_at_a_limit_it_writes_from_what_it_has_and_says_so(research, web, limits, said, searches):
    run = await research(Model(capable), **limits)

    assert (len(web.queries), FACTS["Oyen"] in run.answer) == (searches, True)
    assert (
        f"The research stopped at its limit of {said}. The report rests on what it had found." in run.warnings
    )


async def test_the_time_limit_keeps_what_was_read(research):
    run = await research(
        Model(lambda prompt: STALL if "take notes" in prompt else capable(prompt)), max_seconds=4
    )

    assert FACTS["Oyen"] in run.answer
    assert "limit of 4 seconds" in " ".join(run.warnings)


async def test_a_section_that_fails_is_named_and_the_rest_is_kept(research):
    down = ModelFailed("It is down.")
    run = await research(
        Model(lambda prompt: down if 'Write the section "Oyen"' in prompt else capable(prompt))
    )

    assert ("## Oyen" in headings(run), "## Compared" in headings(run)) == (False, True)
    assert 'The section "Oyen" is missing or cut off. It is down.' in run.warnings
    with pytest.raises(ModelFailed, match="It is down"):
        await research(Model(down))


async def test_a_report_that_is_cancelled_has_ended_all_its_calls(research):
    class SlowToHangUp(Model):
        open_calls = 0

        async def reply(self, messages, generation, **more):
            self.open_calls += 1
            try:
                return await super().reply(messages, generation, **more)
            finally:
                await asyncio.sleep(0.02)
                self.open_calls -= 1

    def script(prompt):
        return STALL if prompt.startswith("You write") or "Already noted" in prompt else capable(prompt)

    model = SlowToHangUp(script)
    report = asyncio.create_task(research(model))
    await model.stalled.wait()
    assert model.open_calls == 5

    report.cancel()
    await asyncio.wait([report])
    assert (report.cancelled(), model.open_calls) == (True, 0)


async def test_an_unusable_outline_gives_way_to_the_questions_parts(research):
    model = Model(lambda prompt: "Sure!" if prompt.startswith("Outline") else capable(prompt))
    run = await research(model, "Compare Tidewell and Oyen")

    assert headings(run)[1:5] == ["## Summary", "## Tidewell", "## Oyen", "## Side by side"]


async def test_with_no_model_each_part_gets_its_best_passages(research):
    run = await research(None, "When was Tidewell founded? Where was Oyen born?")

    first, second = run.answer.split("\n## ")[1:]
    assert (FACTS["Tidewell"] in first, FACTS["Oyen"] in second) == (True, True)
    assert {claim.status for claim in run.claims} == {"supported"}


async def test_a_file_is_read_for_each_section_and_nothing_is_searched(research, web):
    notes = Upload(name="notes.txt", content=". ".join([*FACTS.values(), PATENTS, ""]).encode())
    run = await research(Model(capable), "What does this file say of the founder?", [notes])

    assert (web.queries, [source.url for source in run.sources]) == ([], ["upload:///notes.txt"])
    assert FACTS["Oyen"] in run.answer.partition("## Oyen")[2]


async def test_a_gap_that_names_the_folders_words_is_not_searched_on_the_web(web, make_context, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "memo.md").write_text("We will buy Tidewell, which was founded long ago, as Project Zanzibar.")

    def script(prompt):
        is_about_the_memo = prompt.startswith("You take notes") and "Zanzibar" in prompt
        return "MISSING: What will Zanzibar cost?" if is_about_the_memo else capable(prompt)

    context = make_context(Model(script), searxng_url=web.engine.url, folder=folder)
    run = parse_request(REQUEST)
    for stage in RESEARCH.stages[:4]:
        run = await stage(run, context, **RESEARCH.options_of(stage))

    assert "What will Zanzibar cost?" in run.plan.queries
    assert sorted(web.queries) == ["Oyen born", "Tidewell founded"]


async def test_a_request_for_json_gets_json(research):
    request = json.dumps({"query": "Where was Oyen born?", "response_format": {"type": "json_object"}})

    assert (await research(Model('{"born": "Tromso"}'), request)).answer == '{"born": "Tromso"}'


async def test_a_section_whose_chunks_are_about_something_else_is_a_gap_and_is_not_written(research):
    def script(prompt):
        is_about_oyen = prompt.startswith('You take notes for the section "Oyen"')
        return "MISSING: Who is this person?" if is_about_oyen else capable(prompt)

    run = await research(Model(script))

    assert ("## Oyen" in headings(run), "- Who is this person?" in run.answer) == (False, True)


async def test_a_gap_is_searched_for_while_the_notes_are_written_and_noted_while_the_report_is(research, web):
    gap, order = "How many patents does the annex list?", []

    class Patient(Model):
        async def reply(self, messages, generation, *, on_text=None, **more):
            system, evidence = (message["content"] for message in messages)
            if system.startswith('You take notes for the section "Tidewell"') and "Already" not in evidence:
                on_text(f"MISSING: {gap}\n[1.1]")
                async with asyncio.timeout(10):
                    while gap not in web.queries:  # noqa: ASYNC110
                        await asyncio.sleep(0.01)
            order.append("last notes" if "Already noted" in evidence else system[:9])
            return await super().reply(messages, generation, on_text=on_text, **more)

    run = await research(Patient(capable))

    assert order.index("You write") < order.index("last notes")
    assert run.answer.endswith("answers these:\n\n- Who insures it?")


@pytest.mark.parametrize(("limits", "early"), [({}, ["Tidewell founded"]), ({"max_searches": 5}, [])])
async def test_a_search_starts_while_the_outline_is_written(web, make_context, limits, early):
    written, searched = json.dumps(OUTLINE), []
    half = written.index("Oyen born")

    class Slow(Model):
        async def reply(self, messages, generation, *, on_text=None, **more):
            if messages[0]["content"].startswith("Outline"):
                for piece in ("{", written[1:half]):
                    await asyncio.sleep(0.25)
                    on_text(piece)
                for _ in range(1000 if early else 30):
                    await asyncio.sleep(0 if web.queries else 0.01)
                searched.extend(web.queries)
                on_text = None
            return await super().reply(messages, generation, on_text=on_text, **more)

    flow = {
        stage.name: stage.with_options(limits if stage.name == "Section Researcher" else {})
        for stage in RESEARCH.stages[:4]
    }
    context = replace(make_context(Slow(capable), searxng_url=web.engine.url), flow=flow)
    run = parse_request(REQUEST)
    for stage in flow.values():
        run = await stage(run, context)

    assert searched == early
    assert sorted(web.queries) == ["How many patents does the annex list?", "Oyen born", "Tidewell founded"]


async def test_what_was_found_for_a_gap_reaches_every_part_in_a_small_window(research):
    model = Model(capable)
    model.window = 4096
    run = await research(model)

    assert run.answer.count(PATENTS) == 3


async def test_a_small_models_habits_leave_no_trace(research):
    class Wordy(Model):
        async def reply(self, messages, generation, **more):
            reply = await super().reply(messages, generation, **more)
            return replace(reply, finish_reason="length" if reply.text.endswith("facilit") else "stop")

    def script(prompt):
        if prompt.startswith("You take notes"):
            return re.sub(r"(.*) \[(.*)\]", r"\2 \1", capable(prompt))
        if "the report's summary" in prompt:
            return f"**Summary:**\n{cited(FACTS['Oyen'], prompt)}. It facilit"
        return capable(prompt)

    run = await research(Wordy(script))

    assert re.search(rf"## Summary\n\n{FACTS['Oyen']} \[[\d.]+\]\.\s+## Tidewell", run.answer)
    assert all(section.notes for section in run.outline.sections[:2])
