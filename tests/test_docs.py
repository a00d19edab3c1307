"""The docs' links lead somewhere, and their examples run."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from citewell.question.parse import parse_request
from citewell.settings import Settings
from tests.formats.samples import column, pdf
from tests.world import QUESTION

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These install software, start servers, or hold a placeholder. Other tests cover what they do.
NOT_RUN = re.compile(
    r"^make |pip install|docker|citewell se(?:rve|tup)|sk-\.\.\.|ADMIN_KEY|^# acme_|^LANGFLOW_",
    re.M,
)


def examples(*languages):
    for page in PAGES:
        blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)
        for number, (language, code) in enumerate(blocks, 1):
            if language in languages and not NOT_RUN.search(code):
                yield pytest.param(language, code, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize(("language", "code"), list(examples("sh", "python")))
def test_an_example_runs(language, code, langflow, world, tmp_path):
    for name in ("README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "report.pdf").write_bytes(pdf(column(["A report on the tides of the estuary."])))
    (tmp_path / "questions.jsonl").write_text(json.dumps({"question": QUESTION}))
    (tmp_path / "questions.csv").write_text(f"question\n{QUESTION}")
    (tmp_path / "questions.txt").write_text(QUESTION)
    places = {
        "http://127.0.0.1:7860": langflow.url,
        "YOUR_LANGFLOW_KEY": langflow.key,
        "my-flow": "basic-sonar",
    }
    for placeholder, value in (places | {".venv/bin/": "", "curl ": "curl --fail "}).items():
        code = code.replace(placeholder, value)
    environment = {
        **os.environ,
        **world.environment,
        "CITEWELL_HOME": str(tmp_path),
        "CITEWELL_LOCAL_MODELS": "false",
        "LANGFLOW_API_KEY": langflow.key,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    program = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
    result = subprocess.run([*program, code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout


@pytest.mark.parametrize(("language", "code"), list(examples("ini")))
def test_an_example_of_settings_is_read(language, code, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(code, "utf-16")
    monkeypatch.chdir(tmp_path)
    assert Settings.load().model == "ollama_chat/llama3.2"


def test_the_example_request_is_accepted():
    [code] = re.findall(r"```json\n(.*?)```", (ROOT / "docs" / "requests.md").read_text(), re.S)
    assert parse_request(code).warnings == []


def test_the_demo_answers_from_the_docs(model_home):
    [command] = re.findall(r"^demo:.*\n\t(.*)", (ROOT / "Makefile").read_text(), re.M)
    command = command.replace("$(BIN)", str(Path(sys.executable).parent))
    environment = {**os.environ, "CITEWELL_HOME": str(model_home)}
    output = subprocess.check_output(command, shell=True, cwd=ROOT, env=environment, text=True)
    assert re.search(r"claim.* \[\d\.\d\]", output)
    assert "folder:///claims.md" in output
