"""The request that each provider sends, and what it makes of each kind of reply."""

import logging
import time
from datetime import date

import pytest
from ddgs.exceptions import DDGSException, RatelimitException, TimeoutException

from citewell.errors import SearchFailed
from citewell.records import Plan
from citewell.search.find import find_results
from citewell.search.providers import PROVIDERS
from citewell.search.select import select_urls
from citewell.settings import Settings
from scripts.provider_table import filters_table
from tests.servers import Reply, json_reply, searxng_reply

KEY = "key-1234567890"
URL = "https://shore.example/pools"
PICTURE = "https://cdn.example/pool.jpg"
FOUND = {
    "searxng": {
        "results": [
            {"url": URL, "title": "Pools", "content": "Crabs.", "publishedDate": "2026-06-12T08:00:00"}
        ]
    },
    "brave": {
        "web": {
            "results": [{"url": URL, "title": "Pools", "description": "Crabs.", "page_age": "2026-06-12"}]
        }
    },
    "serper": {"organic": [{"link": URL, "title": "Pools", "snippet": "Crabs.", "date": "3 days ago"}]},
    "exa": {
        "results": [
            {
                "url": URL,
                "title": "Pools",
                "highlights": ["Crabs."],
                "publishedDate": "2026-06-12T00:00:00.000Z",
            }
        ]
    },
    "tavily": {
        "results": [
            {
                "url": URL,
                "title": "Pools",
                "content": "Crabs.",
                "published_date": "Fri, 12 Jun 2026 09:00:00 GMT",
            }
        ]
    },
}
EMPTY = {name: json_reply({"results": []}) for name in ("searxng", "exa", "tavily")} | {
    "brave": json_reply({"type": "search", "query": {"original": "tide pools"}}),
    "serper": json_reply({"searchParameters": {}, "organic": []}),
    "wolfram": Reply("Wolfram|Alpha could not understand: tide pools.", 501),
}
KEYED = ["brave", "serper", "exa", "tavily", "wolfram"]
FILTERS = {
    "search_domain_filter": ["shore.example", ".gov"],
    "search_recency_filter": "week",
    "search_language_filter": ["ja"],
    "country": "JP",
    "safe_search": "strict",
}
SITES = "tide pools site:shore.example OR site:gov"
RANGE = {"search_after_date_filter": date(2026, 6, 1), "search_before_date_filter": date(2026, 6, 13)}


@pytest.fixture
def service(serve, make_context):
    def start(name, reply):
        server = serve({"*": reply})
        setting = {PROVIDERS[name].setting: server.url if name == "searxng" else KEY}
        return server, make_context(providers=[name], endpoints={name: server.url}, **setting)

    return start


def sent(server):
    call = server.calls[0]
    return call.json if call.method == "POST" else call.query


@pytest.mark.parametrize(
    ("name", "path", "header", "expected"),
    [
        (
            "searxng",
            "/search",
            ("accept-language", "en"),
            {"q": SITES, "format": "json", "time_range": "week", "language": "ja-JP", "safesearch": "2"},
        ),
        (
            "brave",
            "/res/v1/web/search",
            ("x-subscription-token", KEY),
            {"q": SITES, "count": "10", "freshness": "pw", "search_lang": "jp", "country": "JP"}
            | {"safesearch": "strict"},
        ),
        (
            "serper",
            "/search",
            ("x-api-key", KEY),
            {"q": SITES, "num": 10, "tbs": "qdr:w", "hl": "ja", "gl": "jp"},
        ),
        (
            "exa",
            "/search",
            ("x-api-key", KEY),
            {
                "query": "tide pools",
                "numResults": 10,
                "contents": {"highlights": {"maxCharacters": 500}},
                "includeDomains": ["shore.example", "*.gov"],
                "startPublishedDate": "2026-06-08T00:00:00.000Z",
                "userLocation": "JP",
                "moderation": True,
            },
        ),
        (
            "tavily",
            "/search",
            ("authorization", f"Bearer {KEY}"),
            {
                "query": "tide pools",
                "max_results": 10,
                "topic": "general",
                "include_domains": ["shore.example", "*.gov"],
                "time_range": "week",
                "country": "japan",
                "language": "ja",
                "filter_by_language": True,
            },
        ),
    ],
)
async def test_filters_are_sent_and_the_reply_is_read(service, make_run, name, path, header, expected):
    server, context = service(name, json_reply(FOUND[name]))
    run = await find_results(make_run(**FILTERS), context)
    assert server.paths == [path]
    assert header in server.calls[0].headers.items()
    assert sent(server) == expected
    [result] = run.results
    assert (result.url, result.title, result.snippet) == (URL, "Pools", "Crabs.")
    assert (result.provider, result.published_date) == (name, date(2026, 6, 12))
    unsent = {field for field, report in run.filters.items() if report.applied != "provider"}
    lacks = {
        "serper": {"safe_search"},
        "exa": {"search_language_filter"},
        "tavily": {"safe_search"},
    }
    assert (set(run.filters), unsent) == (set(FILTERS), lacks.get(name, set()))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("searxng", {"q": "tide pools -site:spam.example", "time_range": "month"}),
        ("brave", {"q": "tide pools -site:spam.example", "freshness": "2026-06-01to2026-06-13"}),
        ("serper", {"tbs": "cdr:1,cd_min:06/01/2026,cd_max:06/13/2026"}),
        ("exa", {"excludeDomains": ["spam.example"], "endPublishedDate": "2026-06-13T23:59:59.999Z"}),
        (
            "tavily",
            {"exclude_domains": ["spam.example"], "start_date": "2026-06-01", "end_date": "2026-06-13"},
        ),
    ],
)
async def test_date_ranges_and_denied_domains_are_sent(service, make_run, name, expected):
    server, context = service(name, json_reply(FOUND[name]))
    await find_results(make_run(search_domain_filter=["-spam.example"], **RANGE), context)
    assert expected.items() <= sent(server).items()


@pytest.mark.parametrize(
    ("name", "mode", "path", "expected"),
    [
        ("searxng", "academic", "/search", {"categories": "science"}),
        ("searxng", "reddit", "/search", {"q": "tide pools site:reddit.com"}),
        ("brave", "news", "/res/v1/news/search", {"q": "tide pools"}),
        ("brave", "youtube", "/res/v1/web/search", {"q": "tide pools site:youtube.com OR site:youtu.be"}),
        ("serper", "academic", "/scholar", {"q": "tide pools"}),
        ("exa", "academic", "/search", {"category": "publication"}),
        ("exa", "reddit", "/search", {"includeDomains": ["reddit.com"]}),
        ("tavily", "news", "/search", {"topic": "news"}),
    ],
)
async def test_a_focus_mode_uses_an_index_or_its_sites(service, make_run, name, mode, path, expected):
    server, context = service(name, json_reply(FOUND[name]))
    run = await find_results(make_run(search_mode=mode), context)
    assert server.paths == [path]
    assert expected.items() <= sent(server).items()
    assert run.results[0].snippet_is_evidence


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("searxng", {"results": [{"url": URL, "title": "Pools", "img_src": PICTURE}]}),
        ("brave", {"results": [{"url": URL, "title": "Pools", "properties": {"url": PICTURE}}]}),
        ("serper", {"images": [{"link": URL, "title": "Pools", "imageUrl": PICTURE}]}),
    ],
)
async def test_image_search_gives_the_picture_and_its_page(service, make_run, name, reply):
    run = await find_results(make_run(search_mode="images"), service(name, json_reply(reply))[1])
    assert [(image.url, image.image_url) for image in run.images] == [(URL, PICTURE)]


@pytest.mark.parametrize("name", EMPTY)
async def test_an_empty_reply_is_no_failure(service, make_run, name):
    run = await find_results(make_run(), service(name, EMPTY[name])[1])
    assert run.results == []
    assert "found nothing" in run.warnings[0]


@pytest.mark.parametrize("name", KEYED)
@pytest.mark.parametrize(
    ("status", "says", "tries"),
    [(401, "refused the key", 1), (429, "rate limit", 3), (503, "out of order", 2), (400, "rejected", 1)],
)
async def test_errors_are_named_and_hide_the_key(service, make_run, caplog, name, status, says, tries):
    caplog.set_level(logging.DEBUG)
    server, context = service(name, json_reply({"error": f"No, {KEY}"}, status))
    with pytest.raises(SearchFailed, match=f"{name} .*{says}") as caught:
        await find_results(make_run(), context)
    assert len(server.calls) == tries
    assert KEY not in str(caught.value) + caplog.text
    assert status != 401 or Settings.variable(PROVIDERS[name].setting) in str(caught.value)


@pytest.mark.parametrize(
    ("name", "reply", "says"),
    [
        ("brave", json_reply({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422), "BRAVE_API_KEY"),
        ("serper", json_reply({"message": "Not enough credits"}, 400), "no credit"),
        ("exa", json_reply({}, 402), "no credit"),
        ("tavily", json_reply({"detail": {"error": "Over the plan's limit"}}, 432), "no credit"),
        ("searxng", Reply("<h1>Forbidden</h1>", 403), "Add json to search.formats"),
        ("searxng", Reply("Too many requests", 429), "limiter"),
        ("searxng", Reply("Not here", 404), "CITEWELL_SEARXNG_URL"),
        *((name, Reply("<h1>Sign in to the Wi-Fi</h1>"), "not a list of search results") for name in FOUND),
        *((name, json_reply([1]), "not a list of search results") for name in FOUND),
    ],
)
async def test_a_services_own_errors_name_the_fix(service, make_run, name, reply, says):
    with pytest.raises(SearchFailed, match=says):
        await find_results(make_run(), service(name, reply)[1])


async def test_a_key_that_cannot_be_sent_is_not_shown(serve, make_context, make_run):
    context = make_context(brave_api_key="sécret\nkey", endpoints={"brave": serve().url})
    with pytest.raises(SearchFailed, match=r"cannot be sent\. Check BRAVE_API_KEY") as caught:
        await find_results(make_run(), context)
    assert "cret" not in str(caught.value)


async def test_codes_that_brave_would_reject_are_reported_instead(service, make_run):
    server, context = service("brave", json_reply(FOUND["brave"]))
    run = await find_results(make_run(country="IS", search_language_filter=["cy"]), context)
    assert set(sent(server)) == {"q", "count", "search_lang"}
    assert {report.applied for report in run.filters.values()} == {"not_applied"}


async def test_a_long_question_is_cut_but_keeps_its_sites(service, make_run):
    server, context = service("brave", json_reply(FOUND["brave"]))
    await find_results(make_run("barnacles " * 700, search_domain_filter=["shore.example"]), context)
    query = sent(server)["q"]
    assert len(query) <= 400
    assert query.endswith(" site:shore.example")


async def test_odd_rows_and_urls_off_the_web_are_skipped(service, make_run):
    urls = ["folder:///secret.md", "upload:///a.pdf", "javascript:alert(1)", "file:///notes", None, 7]
    rows = [None, "text", *({"url": url} for url in urls), {"url": URL, "title": "A\ud83d", "content": 5}]
    run = await find_results(make_run(), service("searxng", json_reply({"results": rows}))[1])
    assert [(result.url, result.title, result.snippet) for result in run.results] == [(URL, "A", "")]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("!!g tides", "g tides"),
        (":fr marées <3 !wp", "fr marées 3 wp"),
        ("css\u3000:hover and !important", "css hover and important"),
        ("!:<!x is a<b or a!=b?", "x is a<b or a!=b?"),
    ],
)
async def test_searxng_gets_no_control_tokens(searxng, make_run, query, expected):
    server, context = searxng(searxng_reply((URL, "Pools", "")))
    await find_results(make_run(query), context)
    assert sent(server)["q"] == expected


async def test_a_redirect_is_never_followed(serve, searxng, make_run):
    elsewhere = serve({"*": searxng_reply((URL, "Pools", ""))})
    _, context = searxng(Reply("", 302, headers={"Location": elsewhere.url}))
    with pytest.raises(SearchFailed, match="redirect"):
        await find_results(make_run(), context)
    assert elsewhere.calls == []


async def test_searxng_may_sit_under_a_path_and_a_password(serve, make_context, make_run, caplog):
    caplog.set_level(logging.INFO)
    server = serve({"/searx/search": searxng_reply((URL, "Pools", ""))})
    address = server.url.replace("//", "//me:hunter2@") + "/searx/search/"
    assert (await find_results(make_run(), make_context(searxng_url=address))).results
    assert server.calls[0].headers["authorization"] == "Basic bWU6aHVudGVyMg=="
    assert "hunter2" not in caplog.text


async def test_wolframs_facts_are_evidence_with_no_page_to_open(service, make_run):
    text = (
        'Query:\n"6 ft in m"\n\nInput interpretation:\nconvert 6 feet to meters\n\nResult:\n1.829 meters\n'
        'image: https://a.example/x.png\n\nWolfram|Alpha website result for "6 ft in m":\nhttps://a.example/i'
    )
    server, context = service("wolfram", Reply(text, content_type="text/plain"))
    run = await select_urls(await find_results(make_run("6 ft in m"), context), context)
    assert (server.paths, sent(server)) == (["/api/v1/llm-api"], {"input": "6 ft in m", "maxchars": "1500"})
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    [fact] = run.results
    assert fact.snippet == "Input interpretation: convert 6 feet to meters; Result: 1.829 meters"
    assert fact.url == "https://www.wolframalpha.com/input?i=6+ft+in+m"
    assert fact.snippet_is_evidence
    assert run.urls == []


async def test_duckduckgo_is_the_default_and_gets_the_filters(duckduckgo, make_context, make_run):
    duckduckgo.reply = [{"href": URL, "title": "Pools", "body": "Crabs."}]
    run = await find_results(make_run(**FILTERS), make_context())
    options = {"region": "jp-ja", "safesearch": "moderate", "timelimit": "w", "max_results": 10, "page": 1}
    assert duckduckgo.calls == [{"index": "text", "query": SITES, "backend": "duckduckgo", **options}]
    assert run.filters["safe_search"].applied == "not_applied"
    assert [(result.url, result.snippet) for result in run.results] == [(URL, "Crabs.")]


async def test_duckduckgo_news_has_dates(duckduckgo, make_context, make_run):
    duckduckgo.reply = [{"url": URL, "title": "Pools", "date": "2026-06-12T01:00:00+00:00", "image": PICTURE}]
    run = await find_results(make_run(search_mode="news"), make_context())
    assert duckduckgo.calls[0]["index"] == "news"
    assert (run.results[0].published_date, run.images) == (date(2026, 6, 12), [])


@pytest.mark.parametrize(
    ("error", "says"),
    [
        (DDGSException("No results found."), "either there are none, or this is a rate limit or a block"),
        (RatelimitException("202 Ratelimit"), "hit its rate limit"),
        (TimeoutException("timed out"), "did not answer in time"),
        (DDGSException(OSError("no route")), "could not be reached"),
    ],
)
async def test_duckduckgos_failures_are_told_apart(duckduckgo, make_context, make_run, error, says):
    duckduckgo.reply = error
    with pytest.raises(SearchFailed, match=f"duckduckgo .*{says}.*CITEWELL_SEARXNG_URL"):
        await find_results(make_run(), make_context())


def test_the_table_has_a_row_for_each_provider():
    rows = filters_table().splitlines()[2:]
    assert [row.split("`")[1] for row in rows] == list(PROVIDERS)
    assert "| `exa` | as a list | as a range | yes | no | yes | yes | academic, news |" in rows


async def test_tavily_gets_no_country_for_news_and_no_range_of_one_day(service, make_run):
    server, context = service("tavily", json_reply(FOUND["tavily"]))
    day = dict.fromkeys(RANGE, date(2026, 6, 12))
    run = await find_results(make_run(search_mode="news", country="JP", **day), context)
    assert (sent(server)["start_date"], sent(server)["end_date"]) == ("2026-06-12", "2026-06-13")
    assert ("country" in sent(server), run.filters["country"].applied) == (False, "not_applied")


@pytest.mark.parametrize(
    ("refuses", "query"),
    [
        (lambda body: body["num"] > 10, "tide pools site:shore.example"),
        (lambda body: "site:" in body["q"], "tide pools shore.example"),
    ],
)
async def test_a_free_serper_account_still_searches_an_allowlist(service, make_run, refuses, query):
    refusal = json_reply({"message": "Query pattern not allowed for free accounts."}, 400)
    server, context = service(
        "serper", lambda call: refusal if refuses(call.json) else json_reply(FOUND["serper"])
    )
    run = await find_results(make_run(search_domain_filter=["shore.example"], max_results=20), context)
    assert (server.calls[-1].json["q"], len(run.results), run.warnings) == (query, 1, [])


@pytest.mark.parametrize("name", ["searxng", "wolfram"])
@pytest.mark.parametrize(("words", "queries"), [("tide pools", ["tide pools"]), ("Summarise", [])])
async def test_a_url_to_read_is_not_searched_for_even_without_a_planner(
    service, make_run, name, words, queries
):
    server, context = service(name, EMPTY[name])
    url = "https://files.example/plan?token=secret"
    await find_results(make_run(f"{words} {url}", urls=[url]), context)
    assert [call.query.get("q") or call.query["input"] for call in server.calls] == queries


async def test_a_date_with_dots_has_its_day_first(service, make_run):
    _, context = service(
        "serper", json_reply({"organic": [{"link": URL, "title": "A", "date": "05.03.2026"}]})
    )
    assert (await find_results(make_run(), context)).results[0].published_date == date(2026, 3, 5)


async def test_yahoo_stands_in_for_duckduckgo_and_the_filters_that_it_lacks_are_reported(
    duckduckgo, wikipedia, make_context, make_run
):
    row = {"href": URL, "title": "Pools", "body": "Crabs."}
    duckduckgo.reply = lambda options: (
        [row] if options["backend"] == "yahoo" else DDGSException("No results found.")
    )
    run = await find_results(make_run(country="DE", safe_search="strict"), make_context())
    assert [(result.url, result.provider) for result in run.results] == [(URL, "yahoo")]
    assert {report.note for report in run.filters.values()} == {"Not taken by yahoo."}
    assert wikipedia.calls == []


async def test_wikipedia_is_the_last_resort_in_the_questions_language(
    duckduckgo, wikipedia, make_context, make_run
):
    duckduckgo.reply = DDGSException("No results found.")
    wikipedia.routes["*"] = json_reply(
        {"query": {"search": [{"title": "Kindergeld (Österreich)?", "snippet": "Geld"}]}}
    )
    run = await find_results(make_run('Wie hoch ist das "Kindergeld" in -Österreich?'), make_context())
    assert [result.url for result in run.results] == [
        "https://de.wikipedia.org/wiki/Kindergeld_(%C3%96sterreich)%3F"
    ]
    assert sent(wikipedia)["srsearch"] == "Wie hoch ist das Kindergeld in Österreich"
    assert "Citewell/" in wikipedia.calls[0].headers["user-agent"]
    assert "duckduckgo gave no results" in run.warnings[0]


async def test_a_slow_duckduckgo_is_not_outrun_by_a_last_resort(
    duckduckgo, impatient, make_context, make_run
):
    duckduckgo.reply = lambda options: time.sleep(0.4) or [{"href": URL, "title": "Pools", "body": "Crabs."}]
    run = await find_results(make_run(), make_context())
    assert (len(duckduckgo.calls), run.results[0].provider) == (1, "duckduckgo")


@pytest.mark.parametrize(("name", "key"), [("searxng", "language"), ("brave", "search_lang")])
async def test_a_question_is_searched_in_its_own_language(service, make_run, name, key):
    server, context = service(name, json_reply(FOUND[name]))
    run = await find_results(make_run("Wie hoch ist das Kindergeld in Deutschland?"), context)
    assert (sent(server)[key], run.filters) == ("de", {})


def rows_of_page(page, size):
    return [
        {"url": f"{URL}/{n}", "href": f"{URL}/{n}", "title": f"Pool {n}"}
        for n in range(page * size, (page + 1) * size)
    ]


@pytest.mark.parametrize(("wanted", "found", "calls"), [(None, 8, 1), (20, 24, 3), (50, 32, 5)])
async def test_pages_are_turned_until_there_are_enough_or_one_fails(service, make_run, wanted, found, calls):
    def reply(call):
        page = int(call.query.get("pageno", 1)) - 1
        return json_reply({"results": rows_of_page(page, 8)}) if page < 4 else Reply("", 500)

    server, context = service("searxng", reply)
    run = await find_results(make_run(max_results=wanted), context)
    assert [result.url for result in run.results] == [f"{URL}/{n}" for n in range(found)]
    assert (len(server.calls), run.warnings) == (calls, [])


async def test_brave_and_duckduckgo_turn_pages_too(service, duckduckgo, make_context, make_run):
    _, context = service(
        "brave",
        lambda call: json_reply({"web": {"results": rows_of_page(int(call.query.get("offset", 0)), 20)}}),
    )
    duckduckgo.reply = lambda options: rows_of_page(options["page"], 10)
    assert len((await find_results(make_run(max_results=30), context)).results) == 40
    assert len((await find_results(make_run(max_results=30), make_context())).results) == 30


async def test_a_brave_key_with_a_low_rate_loses_no_search(service, impatient, make_run):
    accepted = []

    def reply(call):
        now = time.monotonic()
        if accepted and now - accepted[-1] < 0.1:
            headers = {
                "X-RateLimit-Limit": "5, 2000",
                "X-RateLimit-Remaining": "0, 900",
                "X-RateLimit-Reset": "1, 90000",
            }
            return Reply("{}", 429, headers=headers)
        accepted.append(now)
        return json_reply({"web": {"results": [{"url": f"{URL}/{call.query['q']}", "title": "Pools"}]}})

    run = await find_results(
        make_run(plan=Plan(queries=[f"q{n}" for n in range(6)])), service("brave", reply)[1]
    )
    assert (len(run.results), run.warnings) == (6, [])


async def test_a_brave_key_whose_month_is_used_up_is_not_tried_again(service, make_run):
    headers = {
        "X-RateLimit-Limit": "1, 2000",
        "X-RateLimit-Remaining": "1, 0",
        "X-RateLimit-Reset": "1, 90000",
    }
    server, context = service("brave", Reply("{}", 429, headers=headers))
    with pytest.raises(SearchFailed, match="no credit"):
        await find_results(make_run(), context)
    assert len(server.calls) == 1


async def test_a_service_on_this_machine_is_not_called_through_the_proxy(
    serve, service, make_run, monkeypatch
):
    proxy = serve({"*": Reply("Bad gateway", 502)})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    run = await find_results(make_run(), service("searxng", json_reply(FOUND["searxng"]))[1])
    assert (len(run.results), proxy.calls) == (1, [])


async def test_another_service_is_called_through_the_proxy(serve, make_context, make_run, monkeypatch):
    proxy = serve({"*": json_reply(FOUND["searxng"])})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    # The proxy answers by itself, so this name is never looked up.
    run = await find_results(make_run(), make_context(searxng_url="http://search.example"))
    assert (len(run.results), proxy.calls[0].headers["host"]) == (1, "search.example")
