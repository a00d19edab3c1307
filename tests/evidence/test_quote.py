"""The answer when there is no chat model."""

from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from citewell.answer.prompt import build_prompt
from citewell.answer.write import write_answer
from citewell.claims.verify import verify_claims
from citewell.records import Plan, Turn
from tests.evidence.samples import evidence, filler, page, run_of
from tests.runs import rendered

QUESTION = "Who designed the Kestrel Bridge?"
FACT = "The Kestrel Bridge was designed by Imre Valko in 1931."
HINT = "For written answers, connect a chat model: run `citewell setup`."


async def answered(run, context, **options):
    return await write_answer(await build_prompt(await evidence(run, context), context), context, **options)


def bold_in(answer):
    tokens = rendered(answer)
    return [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "strong_open"]


async def test_a_passage_is_shown_whole_with_its_answer_in_bold_and_its_date(make_context):
    text = f"# History\n\nThe river is wide here. {FACT} It took four years."
    run = run_of(QUESTION, page("history", text, published_date=date(2021, 5, 1)), page("other", filler(3)))
    assert (await answered(run, make_context())).answer.split("\n\n") == [
        "Quoted from the sources:",
        "History (2021-05-01)",
        f"> The river is wide here. **{FACT}** It took four years.",
        "— history.example [1.1]",
        HINT,
    ]


async def test_how_to_get_written_answers_is_said_once(make_context):
    history = [Turn(role="user", content="Hello"), Turn(role="assistant", content="Hello")]
    run = await answered(run_of(QUESTION, page("a", FACT), request={"history": history}), make_context())
    assert run.answer.endswith("[1.1]")


async def test_steps_come_in_order_with_their_commands(make_context):
    steps = [
        f"{n}. Open valve {n} and wait until the gauge has settled.\n\n```sh\nvalve open {n}\n```"
        for n in range(1, 9)
    ]
    text = "\n\n".join(["## Paint", filler(4), "## Drain the lock", *steps, "## Tolls", filler(4, 1)])
    run = await answered(run_of("How do I drain the lock?", page("manual", text)), make_context())
    commands = [token.content for token in rendered(run.answer) if token.type == "fence"]
    assert commands == [f"valve open {n}\n" for n in range(1, 9)]


async def test_steps_that_do_not_all_fit_end_in_an_ellipsis(make_context):
    steps = "\n".join(f"{n}. {filler(1, n)}" for n in range(1, 20))
    run = await answered(
        run_of("How do I drain the lock?", page("a", f"To drain the lock:\n\n{steps}")), make_context()
    )
    assert "> 1. The" in run.answer
    assert "> …\n\n— a.example" in run.answer


async def test_long_steps_are_quoted_from_the_first_without_all_their_details(make_context):
    steps = [
        f"{n}. Valve {n}\n\n   Open it.\n\n   ```\n   valve open {n}\n   ```\n\n   " + filler(1, n) * 6
        for n in range(1, 5)
    ]
    steps[2] += " Take care as you drain the lock, for the lock will drain fast."
    text = "\n\n".join(["## Procedure", *steps])
    run = await answered(run_of("How do I drain the lock?", page("manual", text)), make_context())
    commands = [token.content for token in rendered(run.answer) if token.type == "fence"]
    assert commands == [f"valve open {n}\n" for n in range(1, 5)]


async def test_a_numbered_list_that_barely_matches_does_not_lead(with_reranker):
    answer = "To drain the lock, open the lower sluice and wait for the water to fall."
    rules = "\n".join(f"{n}. Lock keepers wear hat {n}. {filler(1, n)}" for n in range(1, 20))
    run = run_of("How do I drain the lock?", page("drain", answer), page("dress", rules))
    assert answer in (await answered(run, with_reranker)).answer.partition("— ")[0]


async def test_a_range_of_years_is_answered_with_its_rows(make_context):
    rows = [f"| {year} | Club {year * 7 % 89} | {filler(1, year)[:60]} |" for year in range(1900, 2000)]
    text = "\n".join(["The cup's winners get a medal.\n", "| Year | Club | Notes |", "| - | - | - |", *rows])
    run = await answered(run_of("List the cup winners from 1950 to 1958", page("cup", text)), make_context())
    assert all(f"Club {year * 7 % 89}" in run.answer for year in range(1950, 1959))


async def test_of_an_event_that_recurs_the_last_is_quoted_first(with_reranker):
    pages = [
        page(f"y{year}", f"{club} won the Varn Cup on Sunday.", published_date=date(year, 5, 1))
        for year, club in [(2018, "Orla"), (2020, "Heron"), (2019, "Alder")]
    ]
    run = await answered(run_of("Who won the Varn Cup?", *pages), with_reranker)
    assert bold_in(run.answer)[0].startswith("Heron")


async def test_a_passing_mention_is_no_overview(with_reranker):
    text = "The parade was long. Some wore hats, one came as the Statue of Liberty, and it rained."
    run = await answered(run_of("Tell me about the Statue of Liberty", page("parade", text)), with_reranker)
    assert run.evidence_gap


async def test_a_date_before_a_pages_text_is_shown_as_its_date(make_context):
    run = await answered(run_of(QUESTION, page("a", f"Sep 7, 2019 ... {FACT}")), make_context())
    assert f"A (2019-09-07)\n\n> **{FACT}**" in run.answer


async def test_a_file_that_is_named_answers_though_its_text_lacks_that_name(with_reranker):
    text = "The board put off the dredging until autumn."
    minutes = page("a", text, url="upload:///minutes-04.md", title="Board meeting")
    assert text in (await answered(run_of("What was decided in minutes-04?", minutes), with_reranker)).answer


async def test_a_table_stays_a_table_with_the_answering_row_in_bold(make_context):
    table = "| Name | Designed by |\n| --- | --- |\n| Heron Gate | Osei |\n| Kestrel Bridge | Valko |"
    run = await answered(run_of(QUESTION, page("a", table)), make_context())
    assert sum(token.type == "tr_open" for token in rendered(run.answer)) == 3
    assert bold_in(run.answer) == ["Kestrel Bridge", "Valko"]


async def test_a_definition_is_never_quoted_under_another_term(make_context):
    text = f"`spare_users`\n\n{filler(6)}\n\nThe default value is three users."
    run = await answered(run_of("What is the default value of users?", page("manual", text)), make_context())
    assert "`spare_users`" in run.answer.partition("three users")[0].rpartition("]")[2]


async def test_the_next_entrys_default_is_not_the_answer(with_reranker):
    text = (
        "`max_users` (integer)\n\nSets how many may log in. The default is typically 100 users.\n\n"
        "`spare_users`\n\nThe default value is three users. The value must be less than `max_users`."
    )
    run = await answered(
        run_of("What is the default value of max_users?", page("manual", text)), with_reranker
    )
    assert bold_in(run.answer)[0] == "The default is typically 100 users."


@pytest.mark.parametrize("words", [40, 130, 400])
async def test_the_answer_keeps_to_its_length(make_context, words):
    pages = [page(f"s{n}", filler(20, n).replace("The ", "Ferry strike: the ")) for n in range(4)]
    run = await answered(run_of("Explain the ferry strike", *pages), make_context(), quoted_words=words)
    assert words / 2 < len(run.answer.split()) <= words


async def test_each_side_of_a_comparison_is_quoted(make_context):
    loud = [page(f"alder{n}", filler(9, n).replace("The ", "Alder is a queue for the ")) for n in range(3)]
    plan = Plan(queries=["Alder", "Birch"], parts=["Alder", "Birch"])
    run = run_of("Compare Alder and Birch", *loud, page("other", "Birch keeps jobs on disk."), plan=plan)
    assert "Birch keeps jobs on disk" in (await answered(run, make_context())).answer


async def test_a_story_that_several_sites_carry_is_quoted_once(make_context):
    run = await answered(run_of(QUESTION, *(page(f"s{n}", FACT) for n in range(3))), make_context())
    assert run.answer.count("Valko") == 1


async def test_a_clause_that_two_of_the_users_files_share_is_quoted_from_both(make_context):
    files = [page(name, FACT, url=f"folder:///{name}.md") for name in ("old", "new")]
    assert (await answered(run_of(QUESTION, *files), make_context())).answer.count("Valko") == 2


async def test_bold_works_in_chinese(make_context):
    run = run_of("红隼桥是谁设计的？", page("a", "今天的天气很好。红隼桥由瓦尔科设计。河水向东流去。"))
    assert bold_in((await answered(run, make_context())).answer) == ["红隼桥由瓦尔科设计"]


async def test_sources_that_do_not_answer_are_not_quoted(make_context):
    run = await answered(run_of(QUESTION, page("a", filler(3))), make_context())
    assert (run.answer, run.evidence_gap) == (
        "The sources that were found do not answer this question.",
        True,
    )


async def test_the_cross_encoder_picks_the_sentence_that_answers(with_reranker):
    text = "Tall ships pass the Orla tower daily. The tower stands 96 metres high. Its cafe is closed."
    run = await answered(
        run_of("How tall is the Orla tower?", page("orla", text, title="Orla tower")), with_reranker
    )
    assert bold_in(run.answer) == ["The tower stands 96 metres high."]


MARKUP = [
    "[x](https://e.example)",
    "![x](y)",
    "<b>",
    "[9.4]",
    "**",
    "`",
    "|",
    "\n",
    "\n\n",
    "\n- ",
    "\n```\n",
    " ",
]


PIECES = st.lists(st.sampled_from([*MARKUP, "https://e.example/a", "\ue000", FACT, ". "]), max_size=12)
sharing_a_context = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@sharing_a_context
@given(PIECES.map("".join))
async def test_a_pages_text_stays_text(make_context, text):
    run = await answered(run_of(QUESTION, page("a", f"{FACT} {text}", title=f"A {text}")), make_context())
    kinds = {token.type for token in rendered(run.answer)}
    assert not kinds & {"link_open", "image", "html_inline", "html_block"}


@sharing_a_context
@given(PIECES.map(" ".join))
async def test_every_quote_is_found_in_its_source(make_context, text):
    context = make_context()
    run = await verify_claims(await answered(run_of(QUESTION, page("a", f"{FACT} {text}")), context), context)
    assert {claim.status for claim in run.claims} == {"supported"}
