import json

import pytest

from citewell.errors import ModelFailed
from citewell.question.follow_up import resolve_follow_up
from citewell.question.parse import parse_request
from citewell.question.plan import plan_searches
from citewell.records import Passage, Turn, Upload
from tests.question.scripted import ScriptedModel

WITH_WEB = ["folder", "duckduckgo"]


def after(question, *earlier, answer="An answer."):
    turns = [(Turn(role="user", content=asked), Turn(role="assistant", content=answer)) for asked in earlier]
    return parse_request(question, history=[turn for pair in turns for turn in pair])


@pytest.mark.parametrize(
    ("earlier", "question", "expected"),
    [
        (
            ["What is Firecrawl? Include citations."],
            "How much does it cost?",
            "How much does it cost? (Firecrawl)",
        ),
        (["What is Exa?"], "Does Docker support it?", "Does Docker support it? (Exa)"),
        (["What is Exa?"], "Who wrote its first version?", "Who wrote its first version? (Exa)"),
        (["Who founded Tesla?"], "When was he born?", "When was he born? (founded Tesla)"),
        (["Compare Exa and Brave"], "Which is cheaper?", "Which is cheaper? (Compare Exa Brave)"),
        (["What is Exa?", "Is it free?"], "Tell me more", "Is it free? (Exa)"),
        (["What is Exa?", "How do tides work?"], "Why?", "Why? (tides work)"),
        (["What is the population of France?"], "And South Korea?", "What is the population of South Korea?"),
        (["How much does Netflix cost?"], "and in Spain?", "How much does Netflix cost in Spain?"),
        (["Rent in Paris?", "shorter", "thanks"], "What about in Rome?", "Rent in Rome?"),
        (["Who won Wimbledon in 2019?"], "What about 2021?", "Who won Wimbledon in 2021?"),
        (["How big is Mars?", "And Venus?"], "Is it hot?", "Is it hot? (big Venus)"),
        (["Firecrawl 是什么？"], "它支持自托管吗？", "它支持自托管吗？ (Firecrawl)"),
    ],
)
async def test_rules_give_a_follow_up_its_topic(make_context, earlier, question, expected):
    run = await resolve_follow_up(after(question, *earlier), make_context())
    assert (run.question, run.request.query) == (expected, question)


@pytest.mark.parametrize(
    "question",
    [
        "What is the capital of Peru?",
        "photosynthesis",
        "json vs csv",
        "what is rust and why is it popular",
        "How long does it take to boil an egg?",
        "Is it safe to eat raw eggs?",
        "Is it wrong to tell a white lie?",
        "Why do cats lick their paws?",
        "Which sprinter won her third title this week?",
        "The former mayor of which city was arrested?",
        "What is an IT audit?",
        "Is there life on Mars?",
        "How many kinds of penguin are there?",
        "What time is it in Tokyo?",
        "Why is it dark at night?",
        "Who won this year's Nobel Peace Prize?",
        "Which store announced it was closing all of its branches?",
        "Summarise this: https://a.example/post",
        "土耳其的首都是哪里？",
        "那不勒斯在哪里？",
        "And what is the tallest mountain in Peru?",
        "Who are The Who?",
        "Y Combinator founders",
    ],
)
async def test_a_new_topic_is_left_alone(make_context, question):
    run = await resolve_follow_up(after(question, "What is Firecrawl?"), make_context())
    assert run.question == question


@pytest.mark.parametrize(
    ("question", "queries"),
    [
        (
            "When was the book published?",
            ["When was the book published?", "When was the book published? (wrote Dune)"],
        ),
        (
            "Is it sold in airport shops?",
            ["Is it sold in airport shops? (wrote Dune)", "Is it sold in airport shops?"],
        ),
        ("How do tides work?", ["How do tides work?"]),
    ],
)
async def test_a_message_that_may_stand_alone_or_not_is_searched_both_ways(make_context, question, queries):
    context = make_context()
    run = await plan_searches(await resolve_follow_up(after(question, "Who wrote Dune?"), context), context)
    assert run.plan.queries == queries


@pytest.mark.parametrize(
    ("providers", "scope", "is_added"),
    [(WITH_WEB, "documents", True), (WITH_WEB, "both", False), ([], "both", True)],
)
async def test_the_last_answers_words_join_a_search_of_the_folder_alone(
    make_context, tmp_path, providers, scope, is_added
):
    context = make_context(folder=tmp_path, providers=providers)
    run = after("Is he still paid?", "Who?", answer="Zanzibar.")
    run = run.with_request(run.request.replace(search_scope=scope))
    run = await plan_searches(await resolve_follow_up(run, context), context)
    assert ("zanzibar" in str(run.plan.queries).lower()) == is_added


async def test_off_forgets_the_conversation(make_context):
    run = await resolve_follow_up(after("Is it free?", "What is Exa?"), make_context(), follow_ups="off")
    assert (run.question, run.request.history) == ("Is it free?", [])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"question": "Is Exa free?"}, "Is Exa free?"),
        ({"question": "Sure, here is the rephrased question: Is Exa free?"}, "Is Exa free?"),
        ("I cannot help with that.", "Is it free? (Exa)"),
        (ModelFailed("The model is down."), "Is it free? (Exa)"),
    ],
)
async def test_the_model_rewrites_and_rules_stand_in(make_context, reply, expected):
    context = make_context(ScriptedModel(reply))
    run = await resolve_follow_up(after("Is it free?", "What is Exa?"), context, follow_ups="model")
    assert run.question == expected


async def test_the_planner_improves_on_the_rules_in_one_call(make_context):
    model = ScriptedModel({"question": "When was Jan Mol born?", "queries": ["Jan Mol birth date"]})
    context = make_context(model)
    run = after("When was he born?", "Who founded Tidewell?", answer="Jan Mol did [1.1].")
    run = await plan_searches(await resolve_follow_up(run, context), context)
    assert (
        run.plan.queries
        == [run.question, "Jan Mol birth date"]
        == ["When was Jan Mol born?", "Jan Mol birth date"]
    )
    assert ["assistant: Jan Mol did." in prompt for prompt in model.prompts] == [True]


async def test_a_new_named_topic_in_an_old_session_waits_for_no_model(make_context):
    model = ScriptedModel("unused")
    run = await plan_searches(after("What is the capital of Peru?", "What is Exa?"), make_context(model))
    assert (run.plan.queries, model.prompts) == (["What is the capital of Peru?"], [])


@pytest.mark.parametrize(
    "run",
    [
        after("Is that high?", "What is our margin?", answer="Zanzibar " * 900 + "upload:///plan.pdf"),
        after("Is that high?", "What is our margin?", answer="Zanzibar").replace(
            uploads=[Upload(name="plan.txt", content=b"Zanzibar", turns_ago=3)]
        ),
        parse_request(
            "Is that high?",
            history=[
                Turn(role="user", content="What is our margin?", quotes_upload=True),
                *[Turn(role="assistant", content="Zanzibar")] * 20,
                Turn(role="user", content="The margin again?"),
            ],
        ),
    ],
)
async def test_an_answer_that_may_quote_an_upload_shapes_no_query(make_context, run):
    model = ScriptedModel(lambda prompt: {"queries": [f"margin {'Zanzibar' in prompt}"]})
    context = make_context(model)
    run = await plan_searches(await resolve_follow_up(run, context), context, planner="model")
    assert "margin False" in run.plan.queries
    assert "Zanzibar" not in run.question


@pytest.mark.parametrize(
    ("cited", "scope", "is_shown"),
    [
        (["folder:///plan.md", "https://a.example/"], "both", False),
        (["folder:///plan.md", "https://a.example/"], "web", False),
        ([], "both", False),
        (["folder:///plan.md"], "documents", True),
        (["https://a.example/"], "both", True),
    ],
)
async def test_an_answer_that_may_quote_the_folder_shapes_no_web_query(
    make_context, tmp_path, cited, scope, is_shown
):
    passages = [Passage(url=url, title="", text="Zanzibar", token_estimate=2) for url in cited]
    history = [
        Turn(role="user", content="Whom will we buy?"),
        Turn(role="assistant", content="Zanzibar", cited=passages),
    ]
    run = parse_request(json.dumps({"query": "Is it big?", "search_scope": scope}), history=history)
    model = ScriptedModel({"queries": ["buy big"]})
    context = make_context(model, folder=tmp_path, providers=WITH_WEB)
    await plan_searches(await resolve_follow_up(run, context), context)
    assert ["Zanzibar" in prompt for prompt in model.prompts] == [is_shown]


@pytest.mark.parametrize("later_answers", [1, 20])
@pytest.mark.parametrize(("providers", "is_shown"), [(WITH_WEB, False), ([], True)])
async def test_an_answer_after_one_from_the_folder_shapes_no_web_query(
    make_context, tmp_path, later_answers, providers, is_shown
):
    def exchange(url):
        cited = [Passage(url=url, title="", text="A firm", token_estimate=2)]
        return [
            Turn(role="user", content="Whom will we buy?"),
            Turn(role="assistant", content="Zanzibar", cited=cited),
        ]

    history = exchange("folder:///plan.md") + exchange("https://a.example/") * later_answers
    model = ScriptedModel({"queries": ["buy big"]})
    context = make_context(model, folder=tmp_path, providers=providers)
    await plan_searches(
        await resolve_follow_up(parse_request("Is it big?", history=history), context), context
    )
    assert ["Zanzibar" in prompt for prompt in model.prompts] == [is_shown]


@pytest.mark.parametrize(
    ("turns", "again"),
    [
        (["Who wrote it?"], True),
        (["Tell me more", "Who wrote it?"], True),
        (["How do tides work?"], False),
        (["What is Exa?", "Who wrote it?"], False),
    ],
)
async def test_a_follow_up_about_a_page_reads_it_again(make_context, turns, again):
    url = "https://a.example/post"
    run = await resolve_follow_up(after(turns[-1], f"Summarise {url}", *turns[:-1]), make_context())
    assert run.intent.documents == [url] * again
