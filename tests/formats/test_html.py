from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.reading.formats import read_document
from citewell.reading.formats.html import MAX_TAGS
from tests.formats.samples import URL, paragraphs, prose, read_html


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("<h2>Set <em>up</em><a href='#up'>¶</a></h2><p>Go.</p>", "## Set up\n\nGo."),
        ("<p>See <a href='/x'>my_file *now*</a><img alt='a cat'>.</p>", "See my_file *now*."),
        ("<p># not a heading</p>", "\\# not a heading"),
        ("<p>One<br>two<br> <br>three</p>", "One\ntwo\n\nthree"),
        ("<ul><li>A<ol start=3><li>B<li><p>C</ol><li><li>D</ul>", "- A\n  3. B\n  4. C\n- D"),
        ("<blockquote><p>Said.</p></blockquote>", "> Said."),
        ("<p>Call <code>a[0]</code>.</p>", "Call `a[0]`."),
        ("<pre class=language-py>if a:\n    b()</pre>", "```py\nif a:\n    b()\n```"),
        ("<pre><div>one</div><div>two<br>```</div></pre>", "````\none\ntwo\n```\n````"),
        ("<table><tr><td><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
        ("<p>10<sup>6</sup> in 1990<sup><a href='#n'>[4]</a></sup>.</p>", "10⁶ in 1990."),
        ("<p>So <math alttext='x^2'><mi>x</mi><mn>2</mn></math>.</p>", "So $x^2$."),
        ("<p>2<sup>n</sup>, 2<sup>0.5</sup>, 1990<sup>1,2</sup>, 1<sup>st</sup>", "2^n, 2⁰.⁵, 1990¹,², 1st"),
        ("<p>1010<sub>2</sub>, log<sub>2</sub>8 and H<sub>2</sub>O.</p>", "1010₂, log₂8 and H2O."),
        ("<p>It cost 500<a href=#note>2</a>. See step <a href=#two>2</a>.", "It cost 500. See step 2."),
        (
            "<p>So <math><mn>1</mn><mfrac><mn>1</mn><msup><mn>10</mn><mi>n</mi></msup></mfrac></math>.",
            "So 1 1/(10^n).",
        ),
        ("<p>So <span hidden><math alttext=E=mc^2><mi>E</mi></math></span><img src=e.svg>.", "So $E=mc^2$."),
        ("<p>Now <del>$50 </del><ins>$30</ins>.</p>", "Now ~~$50~~ $30."),
        ("<p>Press <button>Save</button> twice.</p><button>Menu</button>", "Press Save twice."),
        ("<ol reversed><li>Bronze<li>Silver<li>Gold</ol>", "3. Bronze\n2. Silver\n1. Gold"),
        ("<ol type=a start=2><li>Rent<ol type=I><li>Due</ol></ol>", "- b. Rent\n  - I. Due"),
        ("<ol><li value=7>A<li>B</ol>", "7. A\n8. B"),
        (
            "<table><tr><th>Plan<th>SSO<tr><td>Free<td><img alt=No><tr><td>Pro<td><svg aria-label=Yes></svg>",
            "| Plan | SSO |\n| --- | --- |\n| Free | No |\n| Pro | Yes |",
        ),
        ("<p><span>Price:</span><span>Low</span> in<span>to</span></p>", "Price: Low into"),
        ("<p>Co&shy;op<span hidden>secret</span>\U000e0041 <b>a</b> <b>b</b></p>", "Coop a b"),
        (
            "<p><code>ls<b hidden>secret</b></code><pre>a<b style=display:none>x</b></pre>",
            "`ls`\n\n```\na\n```",
        ),
        ("<pre><code>npm i</code><code role=tabpanel hidden>yarn</code></pre>", "```\nnpm i\nyarn\n```"),
        (
            "<table><tr><th>a<th>b<tr><td>1<div hidden>secret</div><td>2<tr hidden><td>3<td>4</table>",
            "| a | b |\n| --- | --- |\n| 1 | 2 |\n| 3 | 4 |",
        ),
        ("<p><span>a</span> <span>b</span></p>", "a b"),
        ("<table><tr><td>Only layout</table>", "Only layout"),
        (
            "<table><caption>Cap</caption><tr><th rowspan=2>City<th colspan=2>Rain<tr><th>May<th>June"
            "<tr><td rowspan=2>Oslo<td>1|2<td>-<tr><td colspan=2>dry</table>",
            "Cap\n\n| City | Rain | Rain |\n| --- | --- | --- |\n| City | May | June |\n"
            "| Oslo | 1\\|2 | - |\n| Oslo | dry |  |",
        ),
    ],
)
def test_markup_becomes_clean_markdown(markup, markdown):
    assert read_html(markup).text == markdown


def test_an_article_is_read_without_what_surrounds_it():
    teasers = "".join(f"<div><h3><a href='/{n}'>Other story</a></h3>{prose(1, n)}</div>" for n in range(4))
    page = read_html(
        f"<nav><a href='/'>Home</a></nav><div class='cookie-banner'>{prose(3, 'cookies')}</div>"
        f"<div class='with-sidebar'><h1>Tides</h1><div>{prose(20)}<div class='shareBar'>Share this</div>"
        f"<ul><li><a href='/a'>More news</a><li><a href='/b'>Even more</a></ul></div><div>{teasers}</div>"
        f"<div id='comments'>{prose(30, 'opinions')}</div><aside>{prose(2, 'offers')}</aside></div>"
        f"<footer>{prose(1, 'rights')}</footer>",
        "<meta property='og:type' content='article'>",
    )
    assert page.text.split("\n\n") == ["# Tides", *paragraphs(20)]


@given(
    st.lists(st.from_regex(r"[A-Z][a-z]{2,9}( [a-z]{1,9}){0,30}\.", fullmatch=True), min_size=1, unique=True)
)
def test_plain_paragraphs_lose_nothing(texts):
    page = read_html("<h1>Notes</h1>" + "".join(f"<p>{text}</p>" for text in texts))
    assert page.text.split("\n\n") == ["# Notes", *texts]


@pytest.mark.parametrize(
    "wrapper", ["<form>", "<div class='page sidebar-left'>", "<nav>", "<div class='recipe cookies'>"]
)
def test_content_survives_a_wrapper_with_a_misleading_name(wrapper):
    assert read_html(f"{wrapper}<h1>Tides</h1>{prose(5)}").text.split("\n\n") == ["# Tides", *paragraphs(5)]


@pytest.mark.parametrize(
    ("part", "kept"),
    [
        ("<section id=cookies><h2>Cookies</h2><p>Use a jar.</p></section>", "Use a jar."),
        ("<div class=sect2 id=ROW-FILTER><h2>Filters</h2><p>Use a rule.</p></div>", "Use a rule."),
        (f"<p class=member-signature>int size(List items)</p>{prose(1, 'size')}", "int size(List items)"),
        ("<dl><dt id=filter>filter(f, items)<dd>Keeps some.</dl>", "filter(f, items)"),
        ("<figure><table><tr><td>1</table><figcaption>In tonnes.</figcaption></figure>", "In tonnes."),
        (
            "<p>The coast has the following lakes, which all fill at high tide:<ul>"
            "<li><a href=/a>Lake Alder</a><li><a href=/b>Lake Birch</a></ul>",
            "- Lake Alder\n- Lake Birch",
        ),
        (
            f"<h2>add</h2>{prose(1, 'rows')}<h2>drop</h2>{prose(1, 'rows')}",
            "## drop\n\nParagraph 0 about rows",
        ),
        ("<div class=code-toolbar><pre>make all</pre></div>", "make all"),
        ("<aside class=note><p>Back up first.</p></aside>", "Back up first."),
        (f"<div id=b hidden>{prose(1, 'the second tab')}</div>", "the second tab"),
        ("<div><ul><li>2 eggs<li>Flour</ul></div>", "- 2 eggs"),
        (
            "".join(f"<div><h2><a href=http://a.test>Pick {n}</a></h2>{prose(1, n)}</div>" for n in range(3)),
            "## Pick 2",
        ),
    ],
)
def test_content_that_looks_like_furniture_is_kept(part, kept):
    assert kept in read_html(f"<main><div>{prose(30)}</div>{part}</main>").text


@pytest.mark.parametrize(
    ("box", "is_read"),
    [
        ('<p style="display: none">{}</p>', False),
        ("<div hidden><p>{}</p></div>", False),
        ('<h2 style="visibility:hidden">{}</h2>', False),
        ('<p aria-hidden="true">{}</p>', False),
        ('<div role="tabpanel" hidden><p>{}</p></div>', True),
        ('<div class="faq"><p style="display:none">{}</p></div>', True),
    ],
)
def test_hidden_text_is_read_only_if_a_visitor_can_open_it(box, is_read):
    hidden = box.format(" ".join(paragraphs(2, "ghosts")))
    assert ("ghosts" in read_html(f"<main>{prose(2)}{hidden}</main>").text) == is_read


def test_a_story_that_adverts_cut_up_is_read_whole():
    advert = (
        "<div>" + '<a href="/buy">Buy a very large boat from us today, at half the price</a>' * 4 + "</div>"
    )
    parts = (
        f'<div class="part"><div>{prose(count, subject)}</div></div>'
        for count, subject in [(1, "sales"), (20, "tides"), (2, "fees")]
    )
    text = read_html(f"<h1>Harbour sold</h1><div>{advert.join(parts)}</div>").text
    assert [word in text for word in ("sales", "tides", "fees", "Buy")] == [True, True, True, False]


def test_teasers_do_not_replace_a_short_story():
    teasers = "".join(
        f'<div><h3><a href="/{n}">Other news</a></h3>{prose(3, f"cats{n}")}</div>' for n in range(9)
    )
    text = read_html(f"<article><h1>Tides</h1>{prose(4)}</article><div>{teasers}</div>").text
    assert ("tides" in text, "cats" in text) == (True, False)


@pytest.mark.parametrize(("target", "is_kept"), [("/languages/", True), ("#", False)])
def test_linked_names_under_a_heading_are_content(target, is_kept):
    items = "".join(f'<li><a href="{target}{name}">{name}</a>' for name in ("Ada", "Zig", "Lua"))
    assert ("Zig" in read_html(f"<main>{prose(5)}<h2>Languages</h2><ul>{items}</ul></main>").text) == is_kept


def test_a_manuals_pager_is_no_table():
    pager = "<table><tr><th>Locks<tr><td><a accesskey=p href=a>Prev</a><td><a href=b>Next</a></table>"
    assert "Prev" not in read_html(pager + prose(5), url="folder:///locks.html").text


def test_a_warning_stays_with_each_dish():
    warning = "<p>Contains peanuts and sesame, and is cooked in the same oil as our fish.</p>"
    head = '<meta property="og:type" content="article">'
    assert read_html(f"<p>Satay</p>{warning}<p>Noodles</p>{warning}", head).text.count("peanuts") == 2


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<div><span>Beds</span><span>2</span><span>75 m²</span></div>", "Beds 2 75 m²"),
        ('<p class="flex"><span>Size</span><span>large</span></p>', "Size large"),
        ("<p><span>In 20</span><span>24</span></p>", "In 2024"),
        ("<div><span>s</span><span>e</span><span>a</span></div>", "sea"),
        ("<ol><li>Run:<pre>make\nls</pre></ol>", "1. Run:\n\n   ```\n   make\n   ls\n   ```"),
    ],
)
def test_pieces_stand_apart_as_they_do_on_the_screen(markup, text):
    assert read_html(markup, url="upload:///a.html").text == text


def test_replies_are_the_content_of_a_discussion():
    thread = f"{prose(15)}<div class=comment>{prose(2, 'the fix')}</div>"
    assert "the fix" in read_html(thread, url="https://example.com/questions/12/why").text
    assert "the fix" not in read_html(thread).text


def test_a_page_that_our_rules_would_gut_gets_a_second_opinion():
    parts = "".join(f"<div class=meta>{prose(10, number)}</div>" for number in range(4))
    assert paragraphs(10, 3)[9] in read_html(f"<article><p>An opening line.</p>{parts}</article>").text


def test_the_second_opinion_leaves_hidden_text_out():
    parts = "".join(f"<div class=meta>{prose(10, number)}</div>" for number in range(4))
    hidden = f"<div hidden>{prose(2, 'cats')}</div>"
    text = read_html(f"<article><p>An opening line.</p>{hidden}{parts}</article>").text
    assert (paragraphs(10, 3)[9] in text, "cats" in text) == (True, False)


def test_a_saved_page_reads_as_it_does_at_its_own_address():
    address = "https://example.com/forum/7"
    markup = f"<link rel=canonical href={address}><article><h1>Tides</h1>{prose(9)}</article>"
    markup += f"<div class=comments>{prose(9, 'cats')}</div>"
    saved = read_document(markup.encode(), "upload:///a.html")
    assert "cats" in saved.text
    assert (saved.url, saved.text) == ("upload:///a.html", read_html(markup, url=address).text)


def test_declared_metadata_is_read():
    page = read_html(
        prose(2),
        """<title>Tides &amp; moons | Coast News</title><meta property=og:site_name content='Coast News'>
        <meta name=description content='Why seas move.'><script type=application/ld+json>{"@graph": [
        {"@type": "WebSite", "datePublished": "2001-01-01"}, 7,
        {"@type": "NewsArticle", "author": [{"name": "Staff"}, "Wire"],
        "datePublished": "2024-03-05T23:00-08:00", "dateModified": "March 7, 2024"}]}</script>""",
    )
    assert (page.title, page.site_name, page.author) == ("Tides & moons", "Coast News", "Staff, Wire")
    assert (page.published_date, page.last_updated) == (date(2024, 3, 5), date(2024, 3, 7))
    assert page.description == "Why seas move."


def test_the_time_in_an_articles_header_is_its_date():
    page = read_html(f"<article><header><h1>Tides</h1><time datetime=2024-03-05></time></header>{prose(2)}")
    assert page.published_date == date(2024, 3, 5)


@pytest.mark.parametrize(
    "value", ["", "2024", "May 2024", "01/02/2024", "0001-01-01", "1970-01-01", "2024-13-45"]
)
def test_no_date_is_guessed(value):
    page = read_html(
        f"<p>On 3 May 2020 it rained.</p>{prose(2)}<footer>© 2021</footer>",
        f"<meta name=date content='{value}'>",
        "https://example.com/2019/04/02/rain",
    )
    assert (page.published_date, page.last_updated) == (None, None)


def test_markup_nested_past_the_parsers_limit_is_flattened():
    assert read_html("<div>" * 20_000 + prose(3)).text.split("\n\n") == paragraphs(3)


def test_a_long_page_nested_past_the_limit_is_refused():
    page = read_html("<div>" * 600 + "<p>One <b>more</b> line." * 150_000)
    assert (page.failure_reason, "512 levels" in page.failure_detail) == ("too_large", True)


def test_merged_cells_cannot_blow_a_table_up():
    markup = "<table>" + "<tr><th colspan=9999 rowspan=9999>a<td>b" * 500
    assert 0 < len(read_html(markup).text) < 2 * len(markup)


def test_a_page_with_too_many_tags_is_refused():
    page = read_document(b"<p>" * (MAX_TAGS + 1), URL, "text/html")
    assert (page.failure_reason, page.failure_detail) == ("too_large", "It has more than 500,000 tags.")


TAGS = [
    "table",
    "tr",
    "td",
    "th",
    "caption",
    "pre",
    "li",
    "ol",
    "h1",
    "a href=/",
    "br",
    "nav",
    "sup",
    "code",
    "div",
]


@given(
    st.lists(st.sampled_from([*(f"<{end}{tag}>" for tag in TAGS for end in ("", "/")), "word. ", prose(1)]))
)
def test_any_soup_of_tags_is_read_or_empty(pieces):
    page = read_html("".join(pieces))
    assert page.failure_reason == (None if page.text else "empty")
