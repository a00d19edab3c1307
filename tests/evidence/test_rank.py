from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from citewell.answer.prompt import build_prompt
from citewell.models.local import LocalModels
from citewell.records import Anchor, Plan, Result
from citewell.text import estimate_tokens
from tests.evidence.samples import evidence, filler, page, run_of, text_of

QUESTION = "Who designed the Kestrel Bridge?"
FACT = "The Kestrel Bridge was designed by Imre Valko in 1931."


class Vectors:
    """An embedding model under which texts that hold a given word are close to every query."""

    def __init__(self, word):
        self.word = word
        self.embedded = []

    async def aembed_query(self, text):
        return [1.0, 0.0]

    async def aembed_documents(self, texts):
        self.embedded += texts
        return [[1.0, 0.1] if self.word in text else [0.1, 1.0] for text in texts]


async def prompt_tokens(run, context):
    return sum(estimate_tokens(message["content"]) for message in (await build_prompt(run, context)).prompt)


async def test_a_page_of_half_a_million_tokens_gives_a_small_prompt_that_holds_the_answer(make_context):
    context = make_context()
    sheets = [filler(17, seed) + "\n\n" for seed in range(500)]
    sheets[479] += FACT + "\n\n"
    anchors = [Anchor(offset=sum(map(len, sheets[:n])), suffix=f"#page={n + 1}") for n in range(500)]
    run = await evidence(run_of(QUESTION, page("report", "".join(sheets), anchors=anchors)), context)
    assert estimate_tokens(run.pages[0].text) > 450_000
    assert FACT in run.passages[0].text
    assert run.passages[0].anchor == "#page=480"
    assert await prompt_tokens(run, context) < 2000


@pytest.mark.parametrize(
    ("asked", "option", "budget"), [(None, 300, 300), (150, 900, 150), (3000, 100, 3000)]
)
async def test_the_budget_is_filled_but_never_passed(make_context, asked, option, budget):
    run = run_of(QUESTION, page("a", f"{filler(99)}\n\n{FACT}"), request={"evidence_tokens": asked})
    run = await evidence(run, make_context(), evidence_tokens=option)
    assert budget - 70 < sum(chunk.token_estimate for chunk in run.chunks) <= budget
    assert FACT in text_of(run)


async def test_many_sources_with_long_addresses_still_suit_a_2048_token_window(make_context):
    context = make_context()
    pages = [
        page(f"s{n}", f"Kestrel Bridge note {n}.", url=f"https://a.example/{n}{'x' * 300}") for n in range(80)
    ]
    run = await evidence(run_of(QUESTION, *pages), context)
    assert len(run.sources) > 2
    assert await prompt_tokens(run, context) < 1800


async def test_a_table_larger_than_the_budget_gives_its_best_rows(make_context):
    rows = [f"| Span {number} | Builder {number} |" for number in range(35)]
    table = "\n".join(["| Name | Designer |", "| --- | --- |", *rows, "| Kestrel Bridge | Valko |"])
    [chunk] = (await evidence(run_of(QUESTION, page("a", table)), make_context(), evidence_tokens=100)).chunks
    assert chunk.text.startswith("| Name | Designer |")
    assert "Valko" in chunk.text
    assert chunk.token_estimate <= 100


async def test_of_ten_thousand_passages_only_the_shortlist_is_embedded(make_context):
    vectors = Vectors("Valko")
    pages = [page(f"s{seed}", filler(130, seed)) for seed in range(80)]
    pages[70] = page("s70", f"{pages[70].text}\n\n{FACT}")
    context = replace(make_context(), embeddings=vectors)
    run = await evidence(run_of(QUESTION, *pages), context, ranking="embeddings", shortlist=25)
    assert len(vectors.embedded) == 25
    assert FACT in run.passages[0].text


async def test_a_model_reorders_the_word_matches(make_context):
    pages = (
        page("quiz", "Who designed the Kestrel Bridge?"),
        page("history", "Valko drew the Kestrel Bridge."),
    )
    context = replace(make_context(), embeddings=Vectors("Valko"))
    by_words = await evidence(run_of(QUESTION, *pages), context, ranking="lexical")
    by_meaning = await evidence(run_of(QUESTION, *pages), context, ranking="embeddings")
    assert [by_words.sources[0].title, by_meaning.sources[0].title] == ["Quiz", "History"]


async def test_each_side_of_a_comparison_gets_its_share(make_context):
    loud = [page(f"alder{n}", filler(9, n).replace("The ", "Alder pricing for the ")) for n in range(4)]
    quiet = page("other", f"{filler(9, 7)}\n\n{filler(3, 8).replace('The ', 'In Birch the ')}")
    plan = Plan(queries=["Alder pricing", "Birch pricing"], parts=["Alder", "Birch"])
    run = await evidence(run_of("Compare Alder and Birch pricing", *loud, quiet, plan=plan), make_context())
    assert sum("Birch" in chunk.text for chunk in run.chunks) == 3
    assert sum("Alder" in chunk.text for chunk in run.chunks) >= 3


async def test_a_side_that_no_page_mentions_is_named_in_a_warning(make_context):
    plan = Plan(queries=["Alder", "Birch"], parts=["Alder", "Birch"])
    run = run_of("Compare Alder and Birch", page("a", "Alder is a queue."), plan=plan)
    run = await evidence(run, make_context())
    assert run.warnings == ["The pages that were read say nothing about: Birch."]


async def test_a_translated_query_finds_english_evidence_for_a_chinese_question(make_context):
    plan = Plan(queries=["红隼桥是谁设计的", "Kestrel Bridge designer"])
    run = run_of("红隼桥是谁设计的？", page("a", f"{filler(60)}\n\n{FACT}"), plan=plan)
    run = await evidence(run, make_context())
    assert FACT in run.passages[0].text
    assert not run.weak_evidence


async def test_an_upload_gets_a_share_beside_better_matching_pages(make_context):
    found = [page(f"s{n}", filler(9, n).replace("The ", "Kestrel Bridge designed the ")) for n in range(5)]
    upload = page("notes", filler(30, 9), url="upload:///notes.txt")
    run = await evidence(run_of(QUESTION, *found, upload), make_context(), evidence_tokens=1000)
    assert 300 < sum(chunk.token_estimate for chunk in run.chunks if chunk.url == upload.url) < 600
    assert run.sources[0].url != upload.url


async def test_a_near_copy_is_left_out_but_a_disagreement_is_kept(make_context):
    text = (
        "The Kestrel Bridge, designed by Imre Valko, was opened in 1931 after years of argument between city "
        "councillors, river pilots, railway owners and farmers about tolls, height, colour and cost."
    )
    variants = [text, f"Reuters: {text}", text.replace("1931", "1932"), text.replace("was", "was not")]
    pages = [page(f"s{place}", variant, title="Bridge opens") for place, variant in enumerate(variants)]
    run = await evidence(run_of(QUESTION, *pages), make_context())
    assert {source.url for source in run.sources} == {pages[0].url, pages[2].url, pages[3].url}


@pytest.mark.parametrize("dish", ["## {}", "**{}**"])
async def test_a_warning_under_two_dishes_is_evidence_for_both(make_context, dish):
    warning = "Allergy warning: this dish is cooked in peanut oil and may hold traces of other nuts."
    menu = "\n\n".join(f"{dish.format(name)}\n\n{warning}" for name in ("Satay", "Laksa"))
    run = run_of("Is the laksa safe with a peanut allergy?", page("menu", menu))
    assert warning in text_of(await evidence(run, make_context())).partition("Laksa")[2]


@pytest.mark.parametrize(
    ("place", "titles"),
    [("upload:///", ["Lease", "Lease"]), ("folder:///", ["Lease", "Lease"]), ("https://a.example/", "AB")],
)
async def test_a_clause_that_two_documents_share_is_evidence_from_both(make_context, place, titles):
    clause = "The tenant may keep one cat or one small dog, with the written consent of the landlord."
    leases = [page("lease", clause, url=f"{place}{n}.md", title=title) for n, title in enumerate(titles)]
    run = await evidence(run_of("Do both leases allow a dog?", *leases), make_context())
    assert {chunk.url for chunk in run.chunks if clause in chunk.text} == {lease.url for lease in leases}


@pytest.mark.parametrize(("question", "letter"), [("vitamin D", "D"), ("vitamin a", "A"), ("vitamin A", "A")])
async def test_a_single_letter_tells_two_subjects_apart(make_context, question, letter):
    pages = [page(name, f"Vitamin {name} is a nutrient.", title=f"Vitamin {name}") for name in "BAD"]
    run = await evidence(run_of(question, *pages), make_context())
    assert run.sources[0].title == f"Vitamin {letter}"


async def test_the_engines_order_breaks_a_tie_and_this_week_prefers_this_weeks_page(make_context):
    old = page("old", "Osei won the harbour race.", published_date=date(2021, 5, 1))
    new = page("new", "Lund won the harbour race.", published_date=date(2026, 5, 1))
    results = [Result(rank=1, title="", url=found.url, provider="p") for found in (old, new)]

    async def best(question, *pages):
        run = run_of(question, *pages, results=results, today=date(2026, 5, 3))
        return (await evidence(run, make_context())).sources[0].title

    assert await best("Who won the harbour race this week?", old, new) == "New"
    assert await best("Who won the harbour race?", new.replace(published_date=None), old) == "Old"


@pytest.mark.parametrize(("text", "weak"), [(FACT, False), (filler(2), True), ("", True)])
async def test_evidence_without_the_questions_words_is_weak(make_context, text, weak):
    assert (await evidence(run_of(QUESTION, page("a", text)), make_context())).weak_evidence is weak


async def test_the_cross_encoder_finds_a_paraphrase_and_notices_a_miss(with_reranker):
    question = "How tall is the Orla tower?"
    decoy = page("shop", "Tall ships pass the harbour of Orla, and gulls nest on its tower.")
    answer = page("guide", "The Orla tower stands 96 metres high.")
    lexical = await evidence(run_of(question, decoy, answer), with_reranker, ranking="lexical")
    found = await evidence(run_of(question, decoy, answer), with_reranker)
    missed = await evidence(run_of(question, decoy), with_reranker)
    assert [lexical.sources[0].title, found.sources[0].title] == ["Shop", "Guide"]
    assert [found.weak_evidence, missed.weak_evidence] == [False, True]


@pytest.mark.parametrize(("settings", "weak"), [({}, True), ({"reranker_model": "other/model"}, False)])
async def test_only_the_default_models_scores_can_make_evidence_weak(make_context, settings, weak):
    class Unsure(LocalModels):
        multilingual = True
        reranker = property(lambda self: self)

        async def score(self, pairs):
            return np.zeros((len(pairs), 1))

    context = make_context(**settings)
    context.runtime.provide(LocalModels, Unsure(context.runtime))
    assert (await evidence(run_of(QUESTION, page("a", FACT)), context)).weak_evidence is weak


async def test_a_loosely_worded_answer_in_the_users_own_file_is_not_weak(with_reranker):
    text = "Either party may end this agreement by giving thirty days' written notice to the other."
    run = run_of("What is the notice period?", page("lease", text, url="upload:///lease.pdf"))
    assert not (await evidence(run, with_reranker)).weak_evidence


async def test_an_english_model_leaves_chinese_in_its_lexical_order(with_reranker):
    run = run_of("红隼桥是谁设计的？", page("a", "今天的天气很好。"), page("b", "红隼桥由瓦尔科设计。"))
    with_model = await evidence(run, with_reranker)
    assert with_model.chunks == (await evidence(run, with_reranker, ranking="lexical")).chunks
    assert with_model.sources[0].title == "B"


async def test_without_its_model_the_ranker_matches_words_and_says_so(make_context, tmp_path):
    context = make_context(local_models=True, reranker_model=str(tmp_path), verifier_model="off")
    run = await evidence(run_of(QUESTION, page("a", f"{filler(40)}\n\n{FACT}")), context)
    assert FACT in run.passages[0].text
    assert "word matching" in run.warnings[0]


async def test_in_the_folder_the_model_outweighs_the_index(with_reranker):
    text = (
        "## Visits\n\nSchools may watch us drain the lock on open days.\n\n"
        "## Emptying\n\nTo drain the lock, close the top gate and then open the lower sluice."
    )
    manual = page("manual", text, url="folder:///manual.md")
    found = Result(rank=1, title="Manual", url=manual.url, provider="folder", matches={0: 1, 1: 0.7})
    run = await evidence(run_of("How do I drain the lock?", manual, results=[found]), with_reranker)
    assert run.passages[0].heading_path == ["Emptying"]
