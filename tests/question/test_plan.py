import json
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from citewell.errors import ModelFailed
from citewell.question.parse import parse_request
from citewell.question.plan import plan_searches
from citewell.records import Upload
from tests.question.scripted import STALL, ScriptedModel

COMPARISON = "Compare Exa and Brave"
BY_RULES = [COMPARISON, "Exa", "Brave"]
GOOD = '{"queries": ["Exa pricing", "Brave pricing"]}'


@pytest.fixture
def plan(make_context):
    async def planned(asked, model=None, uploads=(), **options):
        run = parse_request(asked if isinstance(asked, str) else json.dumps(asked), uploads)
        return await plan_searches(run.replace(today=date(2027, 3, 4)), make_context(model), **options)

    return planned


@pytest.mark.parametrize(
    "question",
    [
        "Which music and arts festival was delayed or cancelled this week after storms in Spain and France?",
        "Labour Day fell on Monday. Which country, state or city marked it first?",
        "Who won Chiefs vs. Eagles?",
        "Which journals include citations?",
        "When and where was Marie Curie born?",
        "How do I compare two strings in Java?",
        "Compare two strings in Java",
        "rust borrow checker",
        "Why is the sky blue? Why?",
        "Please Please Me release year",
        "P vs NP",
        "Roe vs. Wade summary",
        "Compare iPhone 15 and 16",
        "Is there any planet other than Earth with water?",
        "What happened to Joann, and what does it mean for its customers?",
        "List comprehension in Python",
        "Table tennis rules",
    ],
)
async def test_a_simple_question_is_searched_as_it_stands_with_no_model_call(plan, question):
    model = ScriptedModel(GOOD)
    run = await plan(question, model)
    assert (run.plan.queries, run.plan.parts, model.prompts) == ([question], [], [])


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        ("Compare Firecrawl, Exa, and SearXNG for a search agent.", ["Firecrawl", "Exa", "SearXNG"]),
        ("Survey the field. Compare Scira with Open Deep Research.", ["Scira", "Open Deep Research"]),
        ("Please compare the prices of Exa and Brave", ["Exa", "Brave"]),
        ("What is the difference between a frog and a toad?", ["a frog", "a toad"]),
        ("How does Rust compare to Go for servers?", ["Rust", "Go"]),
        ("postgres vs. mysql vs sqlite", ["postgres", "mysql", "sqlite"]),
        ("Which opened first, the Louvre or the Prado?", ["the Louvre", "the Prado"]),
        ("Compare the economies of the United States and China", ["the United States", "China"]),
        ("Barnes and Noble vs Amazon", ["Barnes and Noble", "Amazon"]),
        ("Is Marks and Spencer older than Tesco?", ["Marks and Spencer", "Tesco"]),
        ("Compare Go and Zig and Nim", ["Go", "Zig", "Nim"]),
        ("Compare Redis and Valkey with respect to latency", ["Redis", "Valkey"]),
        ("Compare Redis and Valkey for use with Django", ["Redis", "Valkey"]),
        ("Compare Redis and Valkey and tell me which is faster", ["Redis", "Valkey"]),
        ("Compare the pros and cons of gas and coal", ["gas", "coal"]),
        ("Compare these two: Notion and Obsidian", ["Notion", "Obsidian"]),
        ("Python vs Go 哪个更快？", ["Python", "Go"]),
        ("Is C++ faster than C#?", ["C++", "C#"]),
        ("帮我比较 Firecrawl、Exa、SearXNG 哪个更适合自托管，并给出引用。", ["Firecrawl", "Exa", "SearXNG"]),
        ("绿茶和红茶有什么区别？", ["绿茶", "红茶"]),
        ("Was ist der Unterschied zwischen Ebbe und Flut?", ["Ebbe", "Flut"]),
        ("What is the difference between json and jsonb, and which should I use?", ["json", "jsonb"]),
        ("Who built Stonehenge and how old is Petra?", ["Who built Stonehenge", "how old is Petra?"]),
        ("Who built Stonehenge? How old is Petra?", ["Who built Stonehenge?", "How old is Petra?"]),
    ],
)
async def test_rules_give_each_part_a_search(plan, question, parts):
    made = (await plan(question)).plan
    assert made.parts == parts
    assert [query[: len(part)] for query, part in zip(made.queries[1:], parts, strict=True)] == parts


async def test_a_sides_search_has_the_aspect_but_no_other_name(plan):
    run = await plan("Compare Exa and Brave for LangFlow integration. Only use official documentation.")
    assert run.plan.queries[1] == "Exa integration"


async def test_the_model_may_know_that_an_and_is_part_of_a_name(plan):
    sides = ["Simon and Schuster", "Penguin"]
    model = ScriptedModel(json.dumps({"queries": sides, "parts": sides}))
    made = (await plan("Compare Simon and Schuster and Penguin", model)).plan
    assert (made.parts, made.queries[1:]) == (sides, sides)


async def test_five_sides_take_all_five_searches(plan):
    assert (await plan("Compare Go, C, Zig, Nim and Ada")).plan.queries == ["Go", "C", "Zig", "Nim", "Ada"]


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("What is Exa? Answer with citations.", "What is Exa?"),
        ("How tall is Everest (answer with citations)", "How tall is Everest"),
        ("How tall is Everest - cite sources", "How tall is Everest"),
        ("What is Exa? Answer in one paragraph with citations.", "What is Exa?"),
        ("What is Exa? Please provide links to your sources.", "What is Exa?"),
        ("Please explain tides, and cite your sources. Answer in a table.", "tides"),
        ("Give me an overview of the Statue of Liberty.", "the Statue of Liberty."),
        ("Can you tell me about neap tides?", "neap tides?"),
        ("Search the web for neap tides", "neap tides"),
        ("Is https://a.example/x?token=1 right about spring tides?", "Is right about spring tides?"),
        ("潮汐是怎么形成的？请给出引用。", "潮汐是怎么形成的？"),
    ],
)
async def test_instructions_and_urls_are_not_searched_for(plan, question, query):
    assert (await plan(question)).plan.queries == [query]


async def test_a_long_text_gives_a_short_query_led_by_its_question(plan):
    text = " ".join(f"Line{n} of the log." for n in range(300)) + " Why does nginx time out?"
    (query,) = (await plan(text)).plan.queries
    assert query.startswith("nginx time")
    assert len(query) < 400


@pytest.mark.parametrize(
    "asked",
    [
        "Summarise https://a.example/post",
        "总结这篇文章 https://a.example/post",
        "What does this document say?",
        {"query": COMPARISON, "disable_search": True},
    ],
)
async def test_nothing_is_searched_for_where_documents_are_the_whole_subject(plan, asked):
    model = ScriptedModel(GOOD)
    run = await plan(asked, model, [Upload(name="a.txt", content=b"text")])
    assert (run.plan.queries, run.intent.needs, model.prompts) == ([], "documents", [])


async def test_the_callers_own_queries_are_the_plan(plan):
    run = await plan({"query": [COMPARISON, "tides"]}, ScriptedModel(GOOD))
    assert run.plan.queries == [COMPARISON, "tides"]


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        f"<think>Two sides.</think>{GOOD}",
        f'<think>{{"queries": ["Exa draft"]}}</think>\n{GOOD}',
        f'Maybe {{"queries": ["Exa draft"]}}</think>{GOOD}',
        f"```json\n{GOOD}\n```",
        f"Sure! Here is the plan [as JSON]:\n{GOOD}\nHope it helps.",
        "{'queries': ['Exa pricing', 'Brave pricing',]",
        '["Exa pricing", "Brave pricing"]',
        {"queries": "Here are the queries:\n1. Exa pricing\n2. Brave pricing"},
        {"queries": [{"query": "Exa pricing"}, 7, None, "query 2", "Brave pricing"], "recency": ["x"]},
        {"queries": {"a": "Exa pricing", "b": "Brave pricing"}, "domain_allowlist": 3, "language": "any"},
    ],
)
async def test_a_plan_is_found_in_an_untidy_reply(plan, reply):
    run = await plan(COMPARISON, ScriptedModel(reply))
    assert run.plan.queries == [COMPARISON, "Exa pricing", "Brave pricing"]
    assert (run.plan.domain_allowlist, run.plan.recency) == ([], None)
    assert (run.warnings, run.usage.completion_tokens) == ([], 20)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ('<think>{"queries": ["Exa draft"]}', "no usable query"),
        ("No search is needed.", "no usable query"),
        ({"queries": []}, "no usable query"),
        ({"queries": ["how to rephrase a question"]}, "no usable query"),
        (ModelFailed("The model scripted refused the key."), "refused the key"),
        (STALL, "over 0.1 s"),
    ],
)
async def test_rules_stand_in_for_a_failing_model(plan, reply, why):
    run = await plan(COMPARISON, ScriptedModel(reply), model_seconds=0.1)
    assert run.plan.queries == BY_RULES
    assert [why in warning for warning in run.warnings] == [True]


@pytest.mark.parametrize(
    ("question", "queries"),
    [
        ("Roe vs Wade summary", ["Roe v. Wade 1973 ruling"]),
        ("Explain Alien vs Predator", ["Alien vs Predator plot", "Alien vs Predator reception"]),
        ("What is the difference between json and jsonb, and which should I use?", ["postgres json jsonb"]),
    ],
)
async def test_rules_add_nothing_to_a_good_plan(plan, question, queries):
    run = await plan(question, ScriptedModel({"queries": queries}))
    assert (run.plan.queries, run.intent.parts) == ([run.intent.text, *queries], [])


async def test_a_site_that_the_model_invented_is_dropped(plan):
    model = ScriptedModel(json.loads(GOOD) | {"domain_allowlist": ["example.com"]})
    assert (await plan(COMPARISON, model)).plan.domain_allowlist == []


@pytest.mark.parametrize(
    ("question", "kind", "freshness"),
    [
        ("Who won the Oscar this week?", "fact", "now"),
        ("What is the latest version of Python?", "fact", "recent"),
        ("东京塔有多少米？", "fact", "any"),
        ("What is Firecrawl?", "open", "any"),
        ("Which teams have never won a Super Bowl?", "open", "any"),
        ("How do I rotate a log file?", "open", "any"),
    ],
)
async def test_the_intent_says_how_long_and_how_fresh_an_answer_is(plan, question, kind, freshness):
    intent = (await plan(question)).intent
    assert (intent.kind, intent.freshness) == (kind, freshness)


async def test_the_model_is_told_the_date_and_its_stale_year_is_dropped(plan):
    model = ScriptedModel({"queries": ["fusion results 2024", "fusion 2027", "fusion since 2020"]})
    run = await plan("Latest fusion research since 2020", model, planner="model")
    assert "2027-03-04" in model.prompts[0]
    assert run.plan.queries[1:] == ["fusion results", "fusion 2027", "fusion since 2020"]


async def test_another_language_is_translated_and_still_answered_in(plan):
    model = ScriptedModel({"queries": ["what causes tides"]})
    run = await plan("潮汐是怎么形成的？", model)
    assert (run.plan.queries, run.language) == (["潮汐是怎么形成的？", "what causes tides"], "zh")
    await plan({"query": "潮汐是怎么形成的？", "search_language_filter": ["zh"]}, model)
    assert len(model.prompts) == 1


async def test_guesses_yield_to_the_request(plan):
    guesses = {"domain_allowlist": ["https://Exa.ai/", "not a domain"], "recency": "week"}
    model = ScriptedModel(json.loads(GOOD) | guesses)
    free = (await plan(COMPARISON, model)).plan
    assert (free.domain_allowlist, free.recency) == (["exa.ai"], "week")
    own = {
        "search_domain_filter": ["a.example"],
        "search_recency_filter": "year",
        "search_language_filter": "en",
    }
    bound = (await plan({"query": COMPARISON, **own}, model)).plan
    assert (bound.domain_allowlist, bound.recency) == ([], None)


async def test_a_usable_plan_is_kept_and_a_failure_is_not(make_context):
    model = ScriptedModel("Sorry.", GOOD)
    context = make_context(model)
    runs = [await plan_searches(parse_request(COMPARISON), context) for _ in range(3)]
    assert runs[0].plan != runs[1].plan == runs[2].plan
    assert (len(model.prompts), runs[2].usage.prompt_tokens) == (2, 0)


async def test_rules_alone_never_call_the_model(plan):
    assert (await plan(COMPARISON, ScriptedModel(GOOD), planner="rules")).plan.queries == BY_RULES


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=12).map("".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    soup("Compare ", "Exa", " and ", ", ", " vs ", "? ", "比较", "和", "please ", "Include citations."),
    soup("{", "}", "[", "]", '"queries":', '"parts":', '"Exa api"', '"Exa \\ud800"', ",", "<think>", "7"),
    st.integers(1, 5),
)
async def test_any_question_and_reply_give_a_usable_plan(plan, question, reply, most):
    run = await plan({"query": f"{question}?"}, ScriptedModel(reply), planner="model", max_queries=most)
    assert 1 <= len(set(run.plan.queries)) == len(run.plan.queries) <= most
    assert all(query.strip() and len(query.encode()) for query in run.plan.queries)
