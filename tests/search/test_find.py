"""Which providers are asked, and what happens when they fail or lag."""

import asyncio

import pytest
from ddgs.exceptions import RatelimitException

from citewell.errors import BadSetup, SearchFailed
from citewell.events import Progress
from citewell.records import Plan, Upload
from citewell.search.find import find_results
from citewell.search.providers import PROVIDERS
from citewell.search.providers.probe import probe_providers
from tests.servers import Reply, json_reply, searxng_reply

A, B, C = (f"https://{name}.example/" for name in "abc")
FREE = "https://free.example/"
BOTH = ["searxng", "duckduckgo"]
SILENT = Reply(delay=60)


def found(*urls):
    return searxng_reply(*((url, "A page", "") for url in urls))


def urls(run):
    return [result.url for result in run.results]


@pytest.fixture
def dead_url(serve):
    server = serve()
    server.close()
    return server.url


async def test_rankings_are_fused_and_results_know_their_queries(searxng, make_run, events):
    _, context = searxng(lambda call: found(A, B) if call.query["q"] == "one" else found(C, B))
    run = await find_results(make_run(plan=Plan(queries=["one", "two", "one"])), context)
    assert [(result.rank, result.url, result.queries) for result in run.results] == [
        (1, B, ["one", "two"]),
        (2, A, ["one"]),
        (3, C, ["two"]),
    ]
    assert events == [Progress("Searched", ["one", "two"])]
    assert not any(result.snippet_is_evidence for result in run.results)


async def test_without_a_plan_the_question_and_further_queries_are_sent(searxng, make_run):
    server, context = searxng(found(A))
    await find_results(make_run("one", more_queries=["two"]), context)
    assert {call.query["q"] for call in server.calls} == {"one", "two"}


@pytest.mark.parametrize("request_", [{"disable_search": True}, {"query": f"{A}, {B}", "urls": [A, B]}])
async def test_nothing_is_sent_when_no_search_is_needed(searxng, make_run, events, request_):
    server, context = searxng(found(A))
    run = await find_results(make_run(**request_), context)
    assert (run.results, run.warnings, server.calls, events) == ([], [], [], [])


async def test_equal_searches_share_one_request(searxng, make_run):
    server, context = searxng(found(A))
    await asyncio.gather(*(find_results(make_run(), context) for _ in range(5)))
    assert urls(await find_results(make_run(), context)) == [A]
    assert len(server.calls) == 1
    await find_results(make_run(safe_search="strict"), context)
    assert len(server.calls) == 2


async def test_an_empty_reply_names_the_engines_that_failed_and_is_not_cached(searxng, make_run):
    server, context = searxng(searxng_reply(unresponsive=[["qwant", "Suspended: CAPTCHA"]]))
    run = await find_results(make_run(), context)
    assert (run.results, len(run.warnings)) == ([], 1)
    assert "found nothing, and these engines did not answer it: qwant: Suspended: CAPTCHA" in run.warnings[0]
    server.routes["/search"] = found(A)
    assert urls(await find_results(make_run(), context)) == [A]


async def test_the_next_provider_stands_in_for_blocked_engines(searxng, make_run):
    _, context = searxng(searxng_reply(unresponsive=[["qwant", "CAPTCHA"]]), providers=BOTH)
    run = await find_results(make_run(), context)
    assert urls(run) == [FREE]
    assert "qwant: CAPTCHA" in run.warnings[0]


async def test_a_rate_limited_provider_is_left_alone_for_a_while(searxng, duckduckgo, make_run):
    duckduckgo.reply = RatelimitException("202 Ratelimit")
    _, context = searxng(found(A), providers=BOTH[::-1])
    for query in ("one", "two"):
        run = await find_results(make_run(query), context)
        assert urls(run) == [A]
        assert "duckduckgo hit its rate limit" in run.warnings[0]
    assert {call["query"] for call in duckduckgo.calls} == {"one"}


async def test_a_passing_failure_is_retried(searxng, make_run):
    replies = iter([Reply(status=429), found(A)])
    run = await find_results(make_run(), searxng(lambda call: next(replies))[1])
    assert (urls(run), run.warnings) == ([A], [])


async def test_a_long_retry_after_is_kept_to(searxng, make_run):
    server, context = searxng(Reply(status=429, headers={"Retry-After": "120"}))
    for query in ("one", "two"):
        with pytest.raises(SearchFailed, match="rate limit"):
            await find_results(make_run(query), context)
    assert len(server.calls) == 1


async def test_fallback_spares_the_second_provider_and_fusion_asks_it(searxng, duckduckgo, make_run):
    _, context = searxng(found(A, FREE), providers=BOTH)
    assert urls(await find_results(make_run(), context)) == [A, FREE]
    assert duckduckgo.calls == []
    assert urls(await find_results(make_run(), context, combine="fusion")) == [FREE, A]


@pytest.mark.parametrize("combine", ["fallback", "fusion"])
async def test_a_silent_provider_is_outrun_and_then_passed_over(searxng, make_run, impatient, combine):
    server, context = searxng(SILENT, providers=BOTH)
    run = await find_results(make_run("one"), context, combine=combine)
    assert (urls(run), run.warnings) == ([FREE], ['Search provider searxng was not waited for on "one".'])
    assert urls(await find_results(make_run("two"), context, combine=combine)) == [FREE]
    assert [call.query["q"] for call in server.calls] == ["one"]


async def test_one_slow_query_does_not_hold_up_the_others(searxng, make_run, impatient):
    _, context = searxng(lambda call: SILENT if call.query["q"] == "slow" else found(A))
    run = await find_results(make_run(plan=Plan(queries=["slow", "quick"])), context)
    assert (urls(run), run.warnings) == ([A], ['Search provider searxng was not waited for on "slow".'])


async def test_a_provider_that_never_answers_is_named(searxng, make_run):
    with pytest.raises(SearchFailed, match=r"searxng did not answer within 0\.2 seconds"):
        await find_results(make_run(), searxng(SILENT)[1], timeout_seconds=0.2)


async def test_a_dead_provider_is_named_once_with_the_fix(dead_url, make_context, make_run, duckduckgo):
    with pytest.raises(SearchFailed, match=r"searxng could not be reached.*CITEWELL_SEARXNG_URL") as caught:
        await find_results(make_run(more_queries=["two"]), make_context(searxng_url=dead_url))
    assert str(caught.value).count("searxng") == 1
    assert duckduckgo.calls == []


@pytest.mark.parametrize("address", ["localhost:8080", "http://", "http://[", "ftp://127.0.0.1"])
async def test_a_malformed_address_names_the_setting(make_context, make_run, address):
    with pytest.raises(SearchFailed, match="CITEWELL_SEARXNG_URL"):
        await find_results(make_run(), make_context(searxng_url=address))


async def test_a_dead_provider_is_a_warning_when_there_is_more_to_read(dead_url, make_context, make_run):
    with_upload = make_run().replace(uploads=[Upload(name="a.txt", content=b"Crabs.")])
    for run in (with_upload, make_run(urls=[A])):
        run = await find_results(run, make_context(searxng_url=dead_url))
        assert run.results == []
        assert "searxng could not be reached" in run.warnings[0]


async def test_the_node_can_narrow_the_providers(searxng, make_run):
    _, context = searxng(found(A), providers=BOTH)
    assert urls(await find_results(make_run(), context, providers=["duckduckgo"])) == [FREE]
    for blank in ([], ["auto"], "", "auto"):
        assert urls(await find_results(make_run(), context, providers=blank)) == [A]


@pytest.mark.parametrize("name", ["duckduckgo", "brave", "exa", "folder"])
async def test_the_node_cannot_reach_a_provider_that_is_off(serve, searxng, make_run, duckduckgo, name):
    brave = serve()
    _, context = searxng(found(A), providers=["searxng"], brave_api_key="k", endpoints={"brave": brave.url})
    with pytest.raises(BadSetup, match=f"{name} is not turned on"):
        await find_results(make_run(), context, providers=[name])
    assert brave.calls == duckduckgo.calls == []


@pytest.mark.parametrize(("name", "says"), [("bing", "no provider 'bing'"), ("Brave", "needs BRAVE_API_KEY")])
async def test_a_wrong_list_of_providers_names_the_fix(make_context, make_run, name, says):
    with pytest.raises(BadSetup, match=says):
        await find_results(make_run(), make_context(providers=[name]))


async def test_wolfram_is_asked_once_beside_a_web_search(serve, make_context, make_run):
    wolfram = serve({"*": Reply("Result:\n42")})
    context = make_context(wolfram_alpha_appid="app-id", endpoints={"wolfram": wolfram.url})
    run = await find_results(make_run("6 times 7", plan=Plan(queries=["six", "seven"])), context)
    assert {result.provider for result in run.results} == {"duckduckgo", "wolfram"}
    assert [call.query["input"] for call in wolfram.calls] == ["6 times 7"]


async def test_images_come_beside_the_results(searxng, make_run):
    pictures = json_reply({"results": [{"url": B, "img_src": f"{B}{n}.png"} for n in (1, 2, 2)]})
    _, context = searxng(lambda call: pictures if "categories" in call.query else found(A))
    run = await find_results(make_run(return_images=True), context)
    assert urls(run) == [A]
    assert [image.image_url for image in run.images] == [f"{B}1.png", f"{B}2.png"]


async def test_probing_tries_every_provider(dead_url, make_context):
    searxng, free = await probe_providers(make_context(searxng_url=dead_url, providers=BOTH).runtime)
    assert (searxng.provider, searxng.ok, free.provider, free.ok) == ("searxng", False, "duckduckgo", True)
    assert "CITEWELL_SEARXNG_URL" in searxng.detail


async def test_the_next_provider_stands_in_for_one_with_an_error_of_its_own(searxng, make_run, monkeypatch):
    async def broken(self, search):
        raise ConnectionRefusedError

    monkeypatch.setattr(PROVIDERS["searxng"], "search", broken)
    run = await find_results(make_run(), searxng(found(A), providers=BOTH)[1])
    assert (urls(run), run.warnings) == (
        [FREE],
        ["Search provider searxng failed with ConnectionRefusedError."],
    )
