"""The `citewell` command, run as a user would, and the library behind it."""

import json
import os
import subprocess
import sys
from importlib import metadata

import pytest

import citewell
from tests.world import FACT, QUESTION


@pytest.fixture
def environment(world, tmp_path):
    return world.environment | {"CITEWELL_HOME": str(tmp_path), "CITEWELL_LOCAL_MODELS": "false"}


@pytest.fixture
def command(environment):
    def run(*arguments, typed=None, **settings):
        variables = {**os.environ, **environment, "CITEWELL_MODEL": "", **settings}
        program = [sys.executable, "-m", "citewell", *map(str, arguments)]
        return subprocess.run(program, env=variables, input=typed, capture_output=True, text=True)

    return run


def test_help_loads_no_stage():
    code = "import sys, citewell.cli; print({'pydantic', 'httpx', 'lfx'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_ask_streams_a_cited_answer_and_lists_its_source(command, world):
    output = command("ask", QUESTION, CITEWELL_MODEL="openai/scripted").stdout
    assert output.startswith(f"{FACT[:-1]} [1.1].\n")
    assert world.urls["/lighthouse"] in output


def test_ask_with_the_agent_gives_its_steps(command):
    response = json.loads(command("ask", QUESTION, "--agent", "--json").stdout)
    assert [step["tool"] for step in response["steps"]] == ["web_search"]
    assert FACT in response["answer"]


def test_a_file_can_be_asked_about_without_a_search(command, world, tmp_path):
    (tmp_path / "plan.TXT").write_text("The repair budget of the pier is 90,000 crowns.", "utf-16")
    result = command("ask", "What is the repair budget?", "--file", tmp_path / "plan.TXT", "--no-search")
    assert "90,000 crowns" in result.stdout
    assert "— plan.TXT [1.1]" in result.stdout
    assert world.queries == []


def test_chat_follows_up_takes_files_and_outlives_an_error(command, world, tmp_path):
    (tmp_path / "plan.txt").write_text("The repair budget of the pier is 90,000 crowns.")
    lines = [
        QUESTION,
        "shorter",
        "thanks",
        "/file missing.txt",
        f"/file '{tmp_path}/plan.txt'",
        "What is the budget?",
    ]
    result = command("chat", typed="\n".join([*lines, "/new", "Who keeps it?", "/quit", "Never asked"]))
    assert all(
        text in result.stdout for text in ("47 metres", "same passages", "Glad to help", "90,000 crowns")
    )
    assert world.queries == [QUESTION, "Who keeps it?"]
    assert ("Cannot read missing.txt" in result.stderr, result.returncode) == (True, 1)


def test_a_question_fails_when_none_of_its_files_can_be_read(command, tmp_path):
    (tmp_path / "lease.pdf").write_bytes(b"%PDF-1.7 cut off")
    result = command("ask", "What is the rent?", "--file", tmp_path / "lease.pdf")
    assert ("No attached file could be read. It is damaged" in result.stderr, result.returncode) == (True, 1)


def test_the_version_is_printed(command):
    assert command("--version").stdout == f"citewell {metadata.version('lfx-citewell')}\n"


def test_search_lists_results(command, world):
    assert json.loads(command("search", "Orla ferry", "--json").stdout)["results"][0]["title"]
    assert f"[The Orla ferry]({world.urls['/ferry']})" in command("search", "Orla ferry").stdout


def test_read_keeps_the_order_and_gives_reasons(command, world, tmp_path):
    (tmp_path / "a.md").write_text("# Notes\n\nSome \x1b]0;title\x07text.")
    places = [world.urls["/lighthouse"], str(tmp_path / "missing.pdf"), str(tmp_path / "a.md")]
    pages = [json.loads(line) for line in command("read", *places, "--json").stdout.splitlines()]
    assert [(page["url"], page["scrape_successful"]) for page in pages] == list(
        zip(places, [True, False, True], strict=True)
    )
    assert "\x1b" not in command("read", places[2]).stdout
    assert command("read", places[1]).returncode == 1


def test_a_pipe_gets_utf8_whatever_the_code_page(command, tmp_path):
    (tmp_path / "a.md").write_text("灯塔高47米。", "utf-8")
    assert "灯塔高47米" in command("read", tmp_path / "a.md", PYTHONIOENCODING="cp1252").stdout


@pytest.mark.parametrize(
    ("arguments", "settings", "code", "message"),
    [
        (["ask", " "], {}, 2, "query is empty"),
        (["ask", "a", "--agent", "--research"], {}, 2, "not both"),
        (["ask", "a", "--file", "missing.pdf"], {}, 2, "missing.pdf"),
        (["search", "a"], {"CITEWELL_ALLOWED_NETWORKS": "office"}, 1, "CITEWELL_ALLOWED_NETWORKS"),
        (["read", "http://127.0.0.1/"], {"CITEWELL_DENY_DOMAINS": "a^b"}, 1, "CITEWELL_DENY_DOMAINS"),
        (["search", "a"], {"CITEWELL_ENDPOINTS": "{"}, 1, "CITEWELL_ENDPOINTS"),
        (["search", "a"], {"CITEWELL_PROVIDERS": "brave"}, 1, "BRAVE_API_KEY"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(command, arguments, settings, code, message):
    result = command(*arguments, **settings)
    assert result.returncode == code
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_a_mistyped_address_or_key_is_named_before_an_import(command, serve):
    url = serve().url
    assert "--url" in command("flows", "import", "--url", url.removeprefix("http://")).stderr
    assert "Copy it again" in command("flows", "import", "--url", url, LANGFLOW_API_KEY="“sk-1”").stderr


def test_the_library_answers_in_one_call(environment, world, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    response = citewell.ask(QUESTION, search_domain_filter=["127.0.0.11"])
    assert [source["url"] for source in response["sources"]] == [world.urls["/lighthouse"]]


def test_index_lists_what_it_cannot_read(command, tmp_path):
    (folder := tmp_path / "documents").mkdir()
    (folder / "plan.md").write_text("The repair budget is 900 euros.")
    (folder / "torn.pdf").write_text("%PDF-1.7")
    done = command("index", "--rebuild", CITEWELL_FOLDER=str(folder))
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Files: 2. Sections to search by words: 1.")
    assert "Could not be read in full: 1\n  torn.pdf: " in done.stdout
    assert "- torn.pdf (not read)" in command("read", "folder:///", CITEWELL_FOLDER=str(folder)).stdout
    assert "Set CITEWELL_FOLDER" in command("index").stderr
