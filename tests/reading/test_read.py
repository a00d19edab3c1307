import asyncio
import itertools
import threading
import time
from dataclasses import replace
from datetime import date
from unittest.mock import AsyncMock

import pytest

from citewell.events import Progress
from citewell.evidence.chunk import build_chunks
from citewell.evidence.rank import rank_evidence
from citewell.question.intent import understand
from citewell.reading.failures import Limits
from citewell.reading.read import read_pages
from citewell.records import FilterReport, Plan, Request, Result, Run, Upload
from tests.reading.sites import PAGE, PROSE
from tests.servers import Reply, article

NEVER = Reply(PAGE, delay=600)
LATE = Reply(PAGE, delay=0.3)
# A test that waited for the deadline by mistake would see its straggler time out instead.
STRAGGLERS_FAIL = Limits(request_seconds=10)
PATIENT = {"patience_seconds": 60, "deadline_seconds": 60, "best_pages": 0}


def run_of(urls=None, request=None, **parts):
    return Run(request=Request(query="q", **request or {}), question="q", urls=urls, **parts)


def result(url, title="Result", **more):
    return Result(rank=1, title=title, url=url, provider="searxng", **more)


def reasons(run):
    return [page.failure_reason for page in run.pages]


@pytest.fixture
def sites(site):
    """One site for each reply. Gives their URLs."""

    def start(*replies):
        server = site({f"/{number}": reply for number, reply in enumerate(replies)})
        return [f"{server.at(f'site{number}.test')}/{number}" for number in range(len(replies))]

    return start


@pytest.fixture
async def context(guarded):
    return guarded(STRAGGLERS_FAIL)


async def test_pages_come_in_the_order_of_the_urls(context, sites, events):
    urls = sites(LATE, Reply("", 404), PAGE)
    run = await read_pages(run_of(urls), context, **PATIENT)
    assert [page.url for page in run.pages] == urls
    assert (reasons(run), run.warnings) == ([None, "http_error", None], [])
    assert events == [Progress("Read 2 pages", [urls[0], urls[2]])]


async def test_nothing_to_read_gives_no_pages(context):
    run = await read_pages(run_of(results=[]), context)
    assert (run.pages, run.warnings) == ([], [])


async def test_without_a_selector_the_users_urls_and_the_top_results_are_read(context, sites):
    mine, *found = sites(*[PAGE] * 11)
    run = await read_pages(run_of(request={"urls": [mine]}, results=[*map(result, found)]), context)
    assert [page.url for page in run.pages] == [mine, *found[:8]]


async def test_a_page_without_a_title_takes_the_results(context, sites):
    urls = sites(Reply(PROSE, content_type="text/plain"), PAGE)
    run = await read_pages(run_of(urls, results=[*map(result, urls)]), context, **PATIENT)
    assert [page.title for page in run.pages] == ["Result", "Lighthouse"]


@pytest.mark.parametrize(
    ("replies", "options", "expected"),
    [
        ([NEVER, PAGE, NEVER, PAGE], {}, "-+-+"),
        ([NEVER, PAGE, NEVER, PAGE], {"best_pages": 3}, "-+-+"),
        ([LATE, PAGE, NEVER, PAGE], {"best_pages": 1, "extra_wait_seconds": 30}, "++-+"),
        ([PAGE, NEVER, *[Reply("", 403)] * 4], {}, "+-xxxx"),
        ([PAGE, PAGE, LATE], {}, "+++"),
        ([PAGE, NEVER], {"patience_seconds": 0.05}, "+-"),
        ([LATE], {"patience_seconds": 0}, "+"),
        ([NEVER, NEVER], {"deadline_seconds": 0.1}, "--"),
        ([PAGE, PAGE, PAGE, LATE], {"enough_share": 1}, "++++"),
    ],
    ids=[
        "half is enough",
        "the extra wait ends",
        "the best page gets the extra wait",
        "failures do not make it wait",
        "none of a few is spare",
        "patience ends",
        "the first page is waited for",
        "the deadline ends it",
        "all may be asked for",
    ],
)
async def test_the_wait(context, sites, replies, options, expected):
    run = await read_pages(run_of(sites(*replies)), context, **PATIENT | options)
    marks = {None: "+", "not_waited_for": "-", "http_error": "x"}
    assert "".join(marks.get(reason, reason) for reason in reasons(run)) == expected


@pytest.mark.parametrize(
    ("question", "log_odds", "options", "is_waited_for"),
    [
        ("Which keeper first lit the lamp of the northern lighthouse?", 8, {}, False),
        ("Which keeper first lit the lamp of the northern lighthouse?", 2, {}, True),
        ("Which keeper first lit the lamp of the northern lighthouse?", 8, {"enough_share": 1}, True),
        ("Explain the history of the keepers of the northern lighthouse", 8, {}, True),
        ("Who was Fresnel?", 8, {}, True),
    ],
)
async def test_two_promising_pages_are_enough_for_a_detail(
    context, sites, question, log_odds, options, is_waited_for
):
    late = LATE if is_waited_for else NEVER
    urls = sites(late, PAGE, late, PAGE, late)
    results = [result(url, log_odds=log_odds) for url in urls]
    run = understand(Run(request=Request(query=question), question=question, urls=urls, results=results))
    run = await read_pages(run, context, **PATIENT | options)
    assert (reasons(run).count(None) > 2) == is_waited_for


async def test_pages_are_ranked_while_others_are_out_and_no_paid_model_is_called(guarded, sites):
    gate, ranked, embeddings = threading.Event(), set(), AsyncMock()
    urls = sites(PAGE, lambda call: gate.wait(20) and PAGE)

    async def rank(run, context):
        run = await rank_evidence(run, replace(context, embeddings=embeddings), ranking="embeddings")
        ranked.update(passage.url for passage in run.passages)
        gate.set()
        return run

    flow = {"Webpage Reader": read_pages, "Chunk Builder": build_chunks, "Evidence Ranker": rank}
    run = understand(run_of(urls, results=[result(url, log_odds=0) for url in urls]))
    run = await read_pages(run, replace(guarded(STRAGGLERS_FAIL), flow=flow), **PATIENT)
    assert (ranked, embeddings.mock_calls) == ({urls[0]}, [])
    assert (reasons(run), run.has("passages")) == ([None, None], False)


async def test_every_side_of_a_comparison_is_waited_for(context, sites):
    urls = sites(PAGE, PAGE, PAGE, LATE)
    results = [result(url, queries=[query]) for url, query in zip(urls, "aaab", strict=True)]
    plan = Plan(queries=["a", "b"], parts=["a", "b"])
    assert (
        reasons(await read_pages(run_of(urls, results=results, plan=plan), context, **PATIENT)) == [None] * 4
    )


async def test_a_sides_own_page_is_waited_for_though_its_search_found_others(context, sites):
    urls = sites(PAGE, PAGE, PAGE, LATE)
    results = [
        result(url, queries=["Alder", "Birch"]).replace(title=title)
        for url, title in zip(urls, ["Alder", "Alder", "Queues", "Birch"], strict=True)
    ]
    run = run_of(urls, results=results, plan=Plan(queries=["Alder", "Birch"], parts=["Alder", "Birch"]))
    assert reasons(await read_pages(run, context, **PATIENT)) == [None] * 4


async def test_the_users_urls_are_waited_for_and_their_failures_told(context, sites):
    urls = sites(LATE, Reply("", 404))
    run = await read_pages(run_of(urls, {"urls": urls}), context, deadline_seconds=0.1)
    assert reasons(run) == [None, "http_error"]
    assert run.warnings == [f"Could not read {urls[1]} (http_error). The site answered 404."]


async def test_it_says_so_when_no_page_could_be_read(context, sites):
    run = await read_pages(run_of(sites(Reply("", 403), Reply("", 403), Reply("", 401))), context)
    assert run.warnings == ["No page could be read (2 http_error, 1 login_wall). The site answered 403."]


async def test_a_slow_page_is_not_waited_for_again_and_is_used_once_it_has_come(context, sites):
    gate, asked = threading.Event(), []
    urls = sites(lambda call: asked.append(call) or (gate.wait(20) and PAGE), PAGE)
    await read_pages(run_of(urls), context, patience_seconds=0.1)
    again = await read_pages(run_of(urls), context, **PATIENT | {"best_pages": 3, "extra_wait_seconds": 30})
    assert reasons(again) == ["not_waited_for", None]
    gate.set()
    assert reasons(await read_pages(run_of(urls[:1]), context)) == [None]
    assert len(asked) == 1


async def test_a_cancelled_run_stops_its_fetches(guarded, sites, until):
    started, stopped = threading.Event(), threading.Event()

    def endless():
        started.set()
        try:
            for _ in itertools.count():
                time.sleep(0.01)
                yield b"x"
        finally:
            stopped.set()

    reading = asyncio.create_task(read_pages(run_of(sites(lambda call: Reply(endless()))), guarded()))
    await until(started.is_set)
    reading.cancel()
    await until(stopped.is_set)
    assert reading.cancelled()


async def test_a_request_for_recent_results_gets_fresh_pages(context, sites):
    editions = (article(f"Edition {number}", PROSE) for number in itertools.count(1))
    urls = sites(lambda call: next(editions))
    runs = [run_of(urls), run_of(urls), run_of(urls, {"search_recency_filter": "week"})]
    titles = [(await read_pages(run, context)).pages[0].title for run in runs]
    assert titles == ["Edition 1", "Edition 1", "Edition 2"]


async def test_a_page_in_another_language_is_filtered_unless_it_only_opens_in_one(context, sites):
    german = "Der Turm steht auf dem Felsen und ist von der Stadt aus mit dem Boot zu erreichen. " * 20
    english = "The tower stands on the rock and is reached from the town by boat in an hour. " * 60
    urls = sites(article("Turm", german), article("Both", german + english), article("Turm", german))
    request = {"search_language_filter": ["en"], "urls": urls[2:]}
    filters = {"search_language_filter": FilterReport(value=["en"], applied="provider")}
    run = await read_pages(run_of(urls, request).replace(filters=filters), context, **PATIENT)
    assert reasons(run) == ["other_language", None, None]
    assert run.filters["search_language_filter"].applied == "here"


async def test_dates_found_while_reading_are_filtered_except_on_the_users_own_urls(context, sites):
    old, new = (
        article("Dated", PROSE, head=f'<meta property="article:published_time" content="{day}">')
        for day in ("2020-03-01", "2024-03-01")
    )
    urls = sites(old, new, PAGE, old)
    request = {"search_after_date_filter": date(2023, 1, 1), "urls": urls[3:]}
    filters = {"search_after_date_filter": FilterReport(value="2023-01-01", applied="not_applied")}
    run = await read_pages(run_of(urls, request).replace(filters=filters), context, **PATIENT)
    assert reasons(run) == ["outside_dates", None, None, None]
    assert run.filters["search_after_date_filter"].applied == "here"
    assert run.pages[0].text == ""


async def test_the_operators_and_the_callers_lists_both_bind(guarded, sites):
    run = run_of(sites(PAGE, PAGE, PAGE), {"search_domain_filter": ["-site1.test"]})
    run = await read_pages(run, guarded(deny_domains=["site0.test"]))
    assert reasons(run) == ["blocked_domain", "blocked_domain", None]


async def test_uploads_are_read_each_under_its_own_url(guarded):
    files = [
        ("my notes.txt", b"First."),
        ("my notes.txt", b"Second."),
        ("a.bin", bytes(9)),
        ("b.txt", b"b" * 99),
    ]
    uploads = [Upload(name=name, content=content) for name, content in files]
    run = await read_pages(run_of(uploads=uploads), guarded(Limits(body_bytes=50)))
    assert [(page.url, page.title, page.text) for page in run.pages[:2]] == [
        ("upload:///my%20notes.txt", "my notes.txt", "First."),
        ("upload:///2/my%20notes.txt", "my notes.txt", "Second."),
    ]
    assert reasons(run)[2:] == ["unsupported_type", "too_large"]
    assert [warning.split()[3] for warning in run.warnings] == ["a.bin", "b.txt"]


async def test_no_file_outside_the_folder_is_read(guarded, tmp_path):
    folder, secret = tmp_path / "folder", tmp_path / "secret.txt"
    folder.mkdir()
    for file in (folder / "a.txt", secret):
        file.write_text(PROSE)
    urls = ["folder:///a.txt", "folder:///../secret.txt", str(secret), secret.as_uri()]
    urls += [f"folder:///{secret}", f"upload:///{secret}"]
    assert reasons(await read_pages(run_of(urls), guarded(folder=folder))) == [None] + ["invalid_url"] * 5
    assert reasons(await read_pages(run_of(urls), guarded())) == ["invalid_url"] * 6
