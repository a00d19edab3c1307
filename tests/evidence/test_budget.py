"""How much evidence is sent, and how it is spent."""

from dataclasses import replace

import pytest

from citewell.answer.prompt import build_prompt
from citewell.answer.write import write_answer
from citewell.models.chat import ChatModel, Reply
from citewell.records import Intent, Passage, Turn
from citewell.text import estimate_tokens
from tests.evidence.samples import evidence, filler, page, run_of, text_of

FACT = "The Kestrel Bridge was designed by Imre Valko in 1931."
PAGES = [page(f"s{seed}", f"{FACT}\n\n{filler(40, seed)}") for seed in range(4)]


class Small(ChatModel):
    name, window = "small", 4096

    async def reply(self, messages, generation, *, on_text, **options):
        self.prompt_tokens = sum(estimate_tokens(message["content"]) for message in messages)
        on_text("Imre Valko [1.1].")
        return Reply("Imre Valko [1.1].")


def asking(question, kind, *pages, **fields):
    return run_of(question, *pages, **fields).replace(
        intent=Intent(text=question, queries=[question], kind=kind)
    )


def size(run):
    return sum(chunk.token_estimate for chunk in run.chunks)


async def test_a_plain_answer_gets_little_and_a_doubtful_or_open_one_more(with_reranker):
    plain = await evidence(asking("Who designed the Kestrel Bridge?", "fact", *PAGES), with_reranker)
    doubtful = await evidence(asking("Who paid for the lamps?", "fact", *PAGES), with_reranker)
    broad = await evidence(asking("The Kestrel Bridge", "open", *PAGES), with_reranker)
    assert size(plain) <= 1000
    assert 3000 < min(size(doubtful), size(broad)) <= max(size(doubtful), size(broad)) <= 4000


async def test_a_topic_that_is_worded_like_a_fact_is_taken_as_open(with_reranker):
    run = await evidence(asking("What is the history of the bridge?", "fact", *PAGES), with_reranker)
    assert (run.intent.kind, size(run) > 3000) == ("open", True)


async def test_an_overview_has_the_opening_of_the_page_on_its_topic(make_context):
    lead = "It spans the Varn in three arches, and took four years to build."
    later = filler(30).replace("The ", "At the Kestrel Bridge the ")
    run = asking("The Kestrel Bridge", "open", page("a", f"{lead}\n\n{later}", title="Kestrel Bridge"))
    assert lead in text_of(await evidence(run, make_context(), evidence_tokens=300))


@pytest.mark.parametrize("earlier_words", [0, 1200])
async def test_the_prompt_leaves_a_small_model_room_to_answer(make_context, earlier_words):
    context = replace(make_context(), chat_model=Small())
    history = [Turn(role="user", content="word " * earlier_words)]
    run = await evidence(asking("The Kestrel Bridge", "open", *PAGES, request={"history": history}), context)
    prompt = (await build_prompt(run, context)).prompt
    assert 1500 < sum(estimate_tokens(message["content"]) for message in prompt) < 2800


async def test_a_small_model_that_only_the_writer_knows_still_gets_a_prompt_that_fits(make_context):
    context, model = make_context(), Small()
    run = await build_prompt(await evidence(asking("The Kestrel Bridge", "open", *PAGES), context), context)
    run = await write_answer(run, replace(context, chat_model=model), related_questions=False)
    assert 1500 < model.prompt_tokens < 2800
    assert all(chunk.text in run.prompt[-1]["content"] for chunk in run.chunks)
    assert run.warnings == ["Some evidence was left out, to fit the model's window."]


@pytest.mark.parametrize(("asked", "option", "budget"), [(None, 0, 6000), (None, 500, 500), (200, 500, 200)])
async def test_a_set_budget_outranks_the_need_and_the_window(make_context, asked, option, budget):
    context = replace(make_context(evidence_tokens=6000), chat_model=Small())
    run = asking("Who designed it?", "fact", *PAGES, request={"evidence_tokens": asked})
    assert budget - 100 < size(await evidence(run, context, evidence_tokens=option)) <= budget


async def test_a_term_comes_with_all_of_its_definition(make_context):
    definition = f"{filler(2)}\n\nThe default is typically 100."
    others = (f"`spare_{n}`\n\nIts default value is three connections. {filler(1, n)}" for n in range(30))
    manual = page("manual", "\n\n".join([f"`max_connections` (integer)\n\n{definition}", *others]))
    run = await evidence(run_of("What is the default value of max_connections?", manual), make_context())
    assert definition in "\n\n".join(chunk.text for chunk in run.chunks)


async def test_the_rows_between_two_that_match_come_too_and_in_order(make_context):
    rows = [f"| {year} | Club {year * 7 % 89} | {filler(1, year)[:90]} |" for year in range(1800, 2024)]
    table = page("cup", "\n".join(["| Year | Winner | Notes |", "| --- | --- | --- |", *rows]))
    news = page("news", filler(60).replace("The ", "Cup winners saw the "))
    run = await evidence(
        asking("List the cup winners from 1910 to 1928", "open", news, table), make_context()
    )
    assert [line for line in text_of(run).splitlines() if line in rows[110:129]] == rows[110:129]


async def test_reworking_an_answer_keeps_all_that_it_cited(make_context):
    cited = [
        Passage(url="https://a.example/", title="A", text=f"Fact {n}.", token_estimate=900) for n in range(6)
    ]
    run = run_of("Shorter", request={"history": [Turn(role="assistant", content="…", cited=cited)]})
    run = await evidence(run.replace(intent=run.intent.replace(needs="last_answer")), make_context())
    assert (len(run.chunks), run.weak_evidence) == (6, False)
