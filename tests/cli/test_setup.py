"""`citewell setup`, which is always told the addresses of the tests' own servers."""

import os

import pytest
from typer.testing import CliRunner

from citewell.cli import app
from citewell.cli.env_file import update_dotenv
from citewell.errors import ModelFailed
from citewell.settings import dotenv
from tests.models.chat_servers import Ollama, in_turn, llama_cpp, refusal, sent
from tests.servers import json_reply, searxng_reply


@pytest.fixture(autouse=True)
def env(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("citewell.cli.setup.USUAL_ADDRESSES", ())
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        monkeypatch.delenv(name)
    return tmp_path / ".env"


@pytest.fixture
def searxng(serve):
    found = searxng_reply(("https://light.example/", "Light", "It is fast."))
    return serve({"/config": json_reply({"engines": []}), "/search": found})


def setup(*flags, at=(), typed=""):
    looks = [part for server in at for part in ("--look-at", server.url)]
    return CliRunner().invoke(app, ["setup", *flags, *looks], input=typed)


def test_it_lists_what_it_finds_and_uses_only_what_is_chosen(serve, searxng, env, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-vendors-key")
    ollama, llama = serve(Ollama().routes), serve(llama_cpp(lambda request: "One."))
    done = setup(at=[llama, ollama, searxng], typed="2\n1\n")
    assert all(found in done.output for found in ("llama.cpp", "Ollama", "ANTHROPIC_API_KEY", "SearXNG"))
    assert "embedder" not in done.output
    assert dotenv() == {
        "CITEWELL_MODEL": "ollama_chat/llama3.2:latest",
        "CITEWELL_MODEL_BASE_URL": ollama.url,
        "CITEWELL_SEARXNG_URL": searxng.url,
    }
    assert (len(sent(ollama)), sent(llama), env.stat().st_mode & 0o077) == (1, [], 0)


def test_nothing_is_used_or_written_without_an_answer(serve, searxng, env):
    ollama = serve(Ollama().routes)
    assert setup(at=[ollama, searxng]).exit_code != 0
    assert "Nothing was changed" in setup(at=[ollama, searxng], typed="0\n0\n").output
    assert (sent(ollama), "/search" in searxng.paths, env.exists()) == ([], False, False)


def test_a_model_that_fails_is_not_written_and_another_can_be_typed(serve, searxng):
    broken, good = serve(llama_cpp(lambda request: refusal("No", 401))), serve(in_turn("One."))
    done = setup(at=[broken, searxng], typed=f"1\n2\nopenai/mine\n{good.url}/v1\nmy-own-key\n0\n")
    assert "refused the key" in done.output
    assert "my-own-key" not in done.output
    assert (dotenv()["CITEWELL_MODEL"], dotenv()["CITEWELL_MODEL_API_KEY"]) == ("openai/mine", "my-own-key")


def test_yes_takes_the_first_of_each_and_keeps_the_folder(serve, searxng, env, tmp_path):
    env.write_text(f"CITEWELL_FOLDER={tmp_path}\nBRAVE_API_KEY=unused\nCITEWELL_PROVIDERS=brave,folder")
    assert setup("--yes", at=[serve(llama_cpp(lambda request: "One.")), searxng]).exit_code == 0
    assert dotenv()["CITEWELL_MODEL"] == "openai/small.gguf"
    assert dotenv()["CITEWELL_PROVIDERS"] == "searxng,folder"


def test_it_mends_a_list_of_providers_that_no_longer_works(searxng, env, tmp_path):
    env.write_text(f"CITEWELL_FOLDER={tmp_path}\nCITEWELL_PROVIDERS=brave,folder")
    assert setup("--searxng-url", searxng.url).exit_code == 0
    assert "CITEWELL_PROVIDERS" not in dotenv()


def test_flags_ask_nothing_and_the_last_models_key_goes_nowhere(serve, searxng, env):
    env.write_text("CITEWELL_MODEL=anthropic/old\nCITEWELL_MODEL_API_KEY=old-vendors-key\n")
    server = serve(in_turn(refusal("No such model", 404), "One."))
    flags = ["--model", "openai/mine", "--base-url", f"{server.url}/v1", "--searxng-url", searxng.url]
    assert isinstance(setup(*flags).exception, ModelFailed)
    assert dotenv()["CITEWELL_MODEL"] == "anthropic/old"
    assert setup(*flags).exit_code == 0
    assert "CITEWELL_MODEL_API_KEY" not in dotenv()
    assert "# CITEWELL_MODEL_API_KEY=old-vendors-key" in env.read_text()
    assert "old-vendors-key" not in str(server.calls)


def test_it_says_when_the_environment_outranks_the_file(serve, monkeypatch):
    monkeypatch.setenv("CITEWELL_MODEL", "openai/other")
    done = setup("--model", "openai/mine", "--base-url", f"{serve(in_turn('One.')).url}/v1")
    assert "Unset CITEWELL_MODEL" in done.output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_keeps_all_that_it_held(env, encoding, newline):
    lines = ["# Café", "", "export A=old # mine", 'B="two', 'lines"', "not a setting", "C=same"]
    env.write_bytes(newline.join(lines).encode(encoding))
    update_dotenv({"A": "it's #1\\", "C": "same", "D": None})
    lines[2] = f"# {lines[2]}"
    assert env.read_bytes().decode(encoding) == newline.join([*lines, r"A='it\'s #1\\'", ""])
    assert dotenv()["A"] == "it's #1\\"
