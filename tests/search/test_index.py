"""The folder's stored index, as Search Provider and the commands use it."""

import asyncio
import os
import random
import threading

import pytest

from citewell.engine import start_run
from citewell.errors import BadRequest, SearchFailed
from citewell.evidence import chunk
from citewell.evidence.chunk import build_chunks
from citewell.evidence.rank import rank_evidence
from citewell.reading import folder as folder_module
from citewell.reading.library import library as library_module
from citewell.reading.library import listing, ranking, update
from citewell.reading.library.library import Library
from citewell.reading.read import read_pages
from citewell.records import Page
from citewell.search.find import find_results
from citewell.search.providers.probe import probe_providers
from tests.formats.samples import column, pdf

PROSE = (
    "The harbour is dredged every spring. Silt is carried to the marsh, where waders feed on it all summer."
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "documents").mkdir()
    return tmp_path / "documents"


@pytest.fixture
def write(folder):
    def write(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    return write


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are read, in order."""
    names, original = [], folder_module.read_document

    def read(body, url, **options):
        names.append(url.removeprefix("folder:///"))
        return original(body, url, **options)

    monkeypatch.setattr(folder_module, "read_document", read)
    return names


@pytest.fixture
def context(make_context, folder):
    return make_context(folder=folder)


@pytest.fixture
def with_vectors(make_context, folder, model_home, tmp_path):
    (model_home / "models").mkdir(exist_ok=True)
    (tmp_path / "models").symlink_to(model_home / "models")
    context = make_context(folder=folder, local_models=True)
    context.runtime.get(library_module.LocalModels).load(roles=("embedding",))
    return context


async def ask(context, question, **fields):
    return await find_results(start_run(question, **fields), context)


async def found(context, question, **fields):
    return [
        result.url.removeprefix("folder:///") for result in (await ask(context, question, **fields)).results
    ]


@pytest.mark.parametrize("watched_from", [0, 1000], ids=["watched", "looked through"])
async def test_only_changed_files_are_read_again(context, folder, write, reads, monkeypatch, watched_from):
    monkeypatch.setattr(library_module, "WATCHED_FROM_FILES", watched_from)
    write({"moon.txt": "The moon pulls the tides.", "sand.txt": "Sand is ground rock."})
    assert await found(context, "pulls") == ["moon.txt"]
    reads.clear()
    before = (folder / "moon.txt").stat()
    await asyncio.sleep(0.02)
    write({"moon.txt": "The moon drags the tides.", "new/limpets.txt": "They cling."})
    os.utime(folder / "moon.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    await asyncio.sleep(0.1)
    assert [await found(context, word) for word in ("pulls", "drags", "limpet")] == [
        [],
        ["moon.txt"],
        ["new/limpets.txt"],
    ]
    (folder / "new/limpets.txt").unlink()
    await asyncio.sleep(0.1)
    assert await found(context, "cling") == []
    assert reads == ["moon.txt", "new/limpets.txt"]


async def test_any_series_of_changes_gives_what_a_new_index_would(context, folder, write):
    dice, words = random.Random(0), ["kelp", "wrack", "dulse", "laver"]
    held = {"base.txt": "rock"}
    write(held)
    for step in range(25):
        name = dice.choice(["a.txt", "b.md", "sub/c.txt", "sub/d.md"])
        if name in held and dice.random() < 0.4:
            del held[name]
            (folder / name).unlink()
        else:
            held[name] = f"{dice.choice(words)} {'x' * step}"
            write({name: held[name]})
        word = dice.choice(words)
        assert set(await found(context, word)) == {name for name, text in held.items() if word in text}


async def test_processes_share_the_index_until_the_reader_changes(
    make_context, folder, write, reads, monkeypatch
):
    write({"a.txt": "Kelp grows.", "b.txt": "Wrack dries."})
    workers = [make_context(folder=folder) for _ in range(3)]
    assert await asyncio.gather(*(found(worker, "kelp") for worker in workers)) == [["a.txt"]] * 3
    assert await found(make_context(folder=folder), "wrack") == ["b.txt"]
    assert reads == ["a.txt", "b.txt"]
    monkeypatch.setattr(update, "reader_version", lambda languages: "next")
    assert await found(make_context(folder=folder), "wrack") == ["b.txt"]
    assert reads == ["a.txt", "b.txt"] * 2


@pytest.mark.parametrize(
    "harm",
    [
        os.unlink,
        lambda path: path.write_bytes(b"noise" * 9999),
        lambda path: os.truncate(path, 5000),
        lambda path: os.truncate(path, 0),
    ],
)
async def test_a_lost_or_damaged_index_is_built_again(context, write, harm):
    write({"a.txt": "Kelp grows."})
    await found(context, "kelp")
    library = context.runtime.get(Library)
    await library.keep_up()
    harm(library.database.path)
    assert await found(context, "kelp") == ["a.txt"]


async def test_a_home_that_cannot_be_written_is_named(make_context, folder, write, tmp_path):
    write({"a.txt": "Kelp grows."})
    (tmp_path / "file").touch()
    with pytest.raises(SearchFailed, match="CITEWELL_HOME"):
        await ask(make_context(folder=folder, home=tmp_path / "file"), "kelp")


async def test_a_server_answers_from_an_unfinished_index_and_says_so(context, write, monkeypatch):
    write({"a.txt": "Kelp grows.", "slow/b.txt": "Kelp dries."})
    arrived, release, original = threading.Event(), threading.Event(), folder_module.read_document

    def read(body, url, **options):
        if "slow" in url:
            arrived.set()
            release.wait(20)
        return original(body, url, **options)

    monkeypatch.setattr(folder_module, "read_document", read)
    monkeypatch.setattr(update, "_BATCH_SECONDS", 0)
    monkeypatch.setattr(library_module, "PATIENCE_SECONDS", 0)
    library = context.runtime.get(Library)
    library.serve()
    await asyncio.to_thread(arrived.wait, 20)
    run = await ask(context, "kelp")
    assert [result.url for result in run.results] == ["folder:///a.txt"]
    assert "still being indexed (1 of 2 files)" in run.warnings[0]

    release.set()
    library.patience = 20
    run = await ask(context, "kelp")
    assert (len(run.results), run.warnings) == (2, [])


async def test_twins_and_index_pages_do_not_crowd_the_results(context, folder, write):
    links = "".join(
        f"<li><a href='{number}.html'>Harbour silt dredged, part {number}</a>" for number in range(30)
    )
    write(
        {
            "harbour.html": f"<title>Harbour</title><p>{PROSE}</p>",
            "_sources/harbour.rst.txt": f"Harbour\n=======\n\n{PROSE}",
            "backup/of harbour.html": f"<title>Harbour</title><p>{PROSE}</p>",
            "genindex.html": f"<title>Index</title><ul>{links}</ul>",
            "marsh.md": "Silt settles here.",
        }
    )
    assert (await found(context, "silt dredged"))[0] == "harbour.html"
    assert (await found(context, "silt"))[:2] in (["harbour.html", "marsh.md"], ["marsh.md", "harbour.html"])
    assert await found(context, "waders") == ["harbour.html"]
    assert await found(context, "waders", subfolder="_sources") == ["_sources/harbour.rst.txt"]
    assert "backup/of%20harbour.html" in await found(context, "waders in the backup")
    (folder / "harbour.html").unlink()
    assert "backup/of%20harbour.html" in await found(context, "waders")


@pytest.mark.parametrize(
    "names", [("fee.v1.md", "fee.v2.md"), ("old/fee.md", "new/fee.md"), ("fee.md", "fee.txt")]
)
async def test_versions_that_differ_in_one_figure_are_both_found(context, write, names):
    write({name: f"{PROSE} The fee is {fee} euros." for name, fee in zip(names, (420, 480), strict=True)})
    assert set(await found(context, "What is the fee?")) == set(names)


async def test_files_that_may_hold_the_answer_are_reported_unread(context, folder, write):
    write(
        {
            "a.txt": "The fee is 420 euros.",
            "empty.txt": "",
            "leases.zip": "PK",
            "old/contract.pdf": "%PDF-1.7 torn",
        }
    )
    [warning] = (await ask(context, "What is the fee?")).warnings
    assert "old/contract.pdf" in warning
    assert "leases.zip" not in warning
    assert "empty.txt" not in warning
    assert "leases.zip" in (await ask(context, "What is the fee of the lease?")).warnings[0]
    [probe] = await probe_providers(context.runtime)
    assert (probe.ok, "old/contract.pdf" in probe.detail) == (False, True)

    (folder / "old/contract.pdf").unlink()
    assert (await ask(context, "What is the fee?")).warnings == []
    assert (await probe_providers(context.runtime))[0].ok


async def test_a_scan_that_gives_no_text_is_reported(context, folder, write):
    write({"a.txt": "The fee is 420 euros."})
    (folder / "scan.pdf").write_bytes(pdf(column([])))
    assert "scan.pdf" in (await ask(context, "What is the fee?")).warnings[0]


async def test_a_file_that_is_slow_to_read_is_not_read_for_each_answer(context, folder, reads):
    for fee in (420, 480):
        (folder / "lease.pdf").write_bytes(pdf(column([f"The fee is {fee} euros."])))
        run = await read_pages(await ask(context, "What is the fee?"), context)
        assert str(fee) in run.pages[0].text
    assert reads == ["lease.pdf"] * 2


async def test_a_subfolder_is_no_prefix_and_must_exist(context, write):
    write({"sea/a.txt": "Kelp grows.", "sea life/b.txt": "Kelp sways.", "seal.txt": "Kelp hides it."})
    assert await found(context, "kelp", subfolder="sea") == ["sea/a.txt"]
    with pytest.raises(BadRequest, match="subfolder cannot be 'se'"):
        await ask(context, "kelp", subfolder="se")


@pytest.mark.parametrize(
    "question", ['"kelp" OR NOT (', "kelp* NEAR/2 heading:^", "C++ kelp'; --", "海带 kelp"]
)
async def test_a_question_is_never_query_syntax(context, write, question):
    write({"a.txt": "Kelp grows.", "b.txt": "Wrack dries."})
    assert await found(context, question) == ["a.txt"]


async def test_the_folder_can_be_listed(context, write, monkeypatch):
    write({"a.txt": "Kelp grows.", "sea life/*b*.md": "# Wrack\n\nIt dries.", "torn.pdf": "%PDF-1.7"})
    run = await read_pages(await ask(context, "Which documents do you have?"), context)
    assert run.pages[0].text.splitlines()[2:] == [
        "- a.txt",
        r"- sea life/\*b\*.md (Wrack)",
        "- torn.pdf (not read)",
    ]
    [page] = (await read_pages(start_run("?", urls=["folder:///sea%20life/"]), context)).pages
    assert "holds 1 file" in page.text
    assert await found(context, "How do I list the files in a directory?") == []

    monkeypatch.setattr(listing, "MOST_LISTED", 2)
    [page] = (await read_pages(start_run("?", urls=["folder:///"]), context)).pages
    assert page.text.endswith("- In no subfolder: 2\n- sea life/: 1")


async def test_a_question_in_other_words_is_found_by_meaning(with_vectors, write, monkeypatch):
    write(
        {
            "a.md": "Terminate a backend process to cancel a statement that hangs.",
            "b.md": "Sourdough needs a long and cool proof before baking.",
            "c.md": "Invoices are payable within thirty days.",
        }
    )
    run = await ask(with_vectors, "How do I kill a stuck query?")
    assert ([result.url for result in run.results], run.warnings) == (["folder:///a.md"], [])
    assert await found(with_vectors, "Who won the world cup?") == []

    monkeypatch.setattr(library_module, "_FEW_SECTIONS", 0)
    write({"d.md": "Employees get twenty-five days of annual leave."})
    run = await ask(with_vectors, "How much vacation do staff have?")
    assert "folder:///d.md" not in [result.url for result in run.results]
    assert "by their words alone" in run.warnings[-1]
    await with_vectors.runtime.get(Library).keep_up()
    assert (await found(with_vectors, "How much vacation do staff have?"))[0] == "d.md"


async def test_a_long_named_file_is_searched_by_meaning(with_vectors, write):
    sections = [f"# Part {number}\n\n{PROSE}" for number in range(60)]
    sections[40] = "# Part 40\n\nTerminate a backend process to cancel a statement that hangs."
    write({"manual.md": "\n\n".join(sections), "other.md": "Kill a stuck query with the red button."})
    await with_vectors.runtime.get(Library).keep_up()
    run = start_run("How do I kill a stuck query?", evidence_tokens=100)
    run = run.replace(intent=run.intent.replace(documents=["folder:///manual.md"]))

    run = await build_chunks(await read_pages(run, with_vectors), with_vectors)
    run = await rank_evidence(run, with_vectors, ranking="lexical")

    assert "Terminate a backend" in run.passages[0].text
    assert [result.url for result in run.results] == ["folder:///manual.md"]


async def test_common_words_still_count_together_in_a_large_folder(context, write, monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_SCORED", 1)
    colours, towns = ("red", "green", "blue"), ("Oslo", "Bern", "Riga")
    write({f"{a}{b}.txt": f"A {colours[a]} van in {towns[b]}." for a in range(3) for b in range(3)})
    assert (await found(context, "green van in Riga, unheard-of"))[0] == "12.txt"


async def test_a_rare_number_outranks_texts_that_are_close_in_meaning(with_vectors, write):
    write({f"{number}.md": f"Invoice {20400 + number} is overdue and must be paid." for number in range(20)})
    write({"notes.md": "Anna rang about the heating, the bins and 77315, then left for the coast."})
    assert (await found(with_vectors, "Is invoice 77315 overdue?"))[0] == "notes.md"


@pytest.mark.parametrize("cutting", [{}, {"split_by": "sentence"}, {"chunk_tokens": 300}])
async def test_what_the_index_matched_reaches_the_evidence_from_a_long_page(
    with_vectors, write, monkeypatch, cutting
):
    monkeypatch.setattr(chunk, "MOST_PASSAGES", 10)
    garden = [
        f"## Bed {number}\n\nAphids stuck to the roses kill the buds of bed {number}." for number in range(40)
    ]
    wanted = "## Signals\n\nTerminate the database backend to cancel an SQL statement that hangs."
    write({"notes.md": "\n\n".join([*garden[:30], wanted, *garden[30:]])})
    run = await read_pages(
        await ask(with_vectors, "How do I kill a stuck query?", evidence_tokens=100), with_vectors
    )
    run = await rank_evidence(
        await chunk.build_chunks(run, with_vectors, **cutting), with_vectors, ranking="lexical"
    )
    assert "Terminate the database backend" in run.passages[0].text


async def test_a_folder_with_nothing_on_the_question_takes_no_share_from_the_web(with_vectors, write):
    write({"bread.md": "Too much yeast causes a loaf to collapse."})
    with_vectors.runtime.get(library_module.LocalModels).load(roles=("reranker",))
    run = await read_pages(await ask(with_vectors, "What causes the tides?"), with_vectors)
    assert run.pages
    web = Page(url="https://a.example/", title="Tides", text="The pull of the moon causes the tides.")
    run = await chunk.build_chunks(run.replace(pages=[*run.pages, web]), with_vectors)
    assert [passage.url for passage in (await rank_evidence(run, with_vectors)).passages] == [web.url]
