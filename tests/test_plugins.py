"""The tutorial's package, built from its page and installed, as the command sees it."""

import json
import os
import re
import subprocess
import sys
from email.message import EmailMessage
from pathlib import Path

import pytest

from tests.formats.samples import column, pdf
from tests.servers import Reply, json_reply

TUTORIAL = Path(__file__).parents[1] / "docs" / "plugins.md"
SUBTITLES = "1\n00:00:01,000 --> 00:00:02,000\nThe ferry\n\n2\n00:00:03,000 --> 00:00:04,000\nis late.\n"
SPOKEN = "The ferry is late."


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name, code in re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", TUTORIAL.read_text(), re.S | re.M):
        (source / name).write_text(code)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "-t", target, source], check=True)
    return target


@pytest.fixture
def citewell(installed, tmp_path):
    def run(*arguments, **variables):
        own = {"CITEWELL_HOME": tmp_path / "home", "CITEWELL_LOCAL_MODELS": "false", "PYTHONPATH": installed}
        environment = {name: str(value) for name, value in (os.environ | own | variables).items()}
        command = [sys.executable, "-m", "citewell", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def test_a_format_is_read_from_files_attachments_and_the_web(citewell, tmp_path, serve):
    mail = EmailMessage()
    mail.add_attachment(SUBTITLES.encode(), "application", "octet-stream", filename="talk.srt")
    files = {"talk.SRT": SUBTITLES.encode("utf-16"), "a.eml": mail.as_bytes(), "odd.srt": b"Notes"}
    for name, body in files.items():
        (tmp_path / name).write_bytes(body)
    typed, gone = Reply(SUBTITLES, content_type="application/x-subrip"), Reply("<p>It has been taken down.")
    site = serve({"/talk": typed, "/gone.srt": gone})

    addresses = [f"{site.url}/talk", f"{site.url}/gone.srt"]
    done = citewell("read", "--json", *files, *addresses, CITEWELL_ALLOWED_NETWORKS="127.0.0.1")

    file, attached, odd, by_type, web_page = map(json.loads, done.stdout.splitlines())
    assert file["text"] == by_type["text"] == SPOKEN
    assert attached["text"].endswith(f"# Attachment: talk.srt\n\n{SPOKEN}")
    assert (odd["failure_reason"], odd["failure_detail"]) == ("unreadable", "It holds no subtitles.")
    assert web_page["text"] == "It has been taken down."


def test_a_plug_in_for_pdf_also_gets_a_pdf_whose_address_has_no_ending(citewell, tmp_path, serve):
    (tmp_path / "own-1.dist-info").mkdir()
    (tmp_path / "own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1")
    (tmp_path / "own-1.dist-info/entry_points.txt").write_text("[citewell.formats]\npdf = own:read")
    (tmp_path / "own.py").write_text(
        "from citewell.reading.formats import Page\nread = lambda file: Page(url=file.url, text='Its own.')"
    )
    (tmp_path / "a.pdf").write_bytes(body := pdf(column([SPOKEN])))
    site = serve({"/paper": Reply(body, content_type="application/pdf")})

    places = ["a.pdf", f"{site.url}/paper"]
    done = citewell("read", "--json", *places, PYTHONPATH=tmp_path, CITEWELL_ALLOWED_NETWORKS="127.0.0.1")

    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == ["Its own."] * 2


def test_the_folder_is_read_again_once_a_format_is_installed(citewell, tmp_path):
    (tmp_path / "talks").mkdir()
    (tmp_path / "talks" / "talk.srt").write_text(SUBTITLES)

    before = citewell("search", "--json", "ferry", CITEWELL_FOLDER="talks", PYTHONPATH="")
    after = citewell("search", "--json", "ferry", CITEWELL_FOLDER="talks")

    assert "00:00:03" in json.loads(before.stdout)["results"][0]["snippet"]
    assert json.loads(after.stdout)["results"][0]["snippet"] == SPOKEN


def test_a_provider_is_asked_with_its_key_and_filters(citewell, tmp_path, serve):
    hit = {"link": "https://example.com/ferry", "name": "Ferry", "text": SPOKEN}
    service = serve({"/search": json_reply({"hits": [hit]})})
    (tmp_path / ".env").write_text("CITEWELL_PROVIDERS=acme\nACME_API_KEY=secret\n")

    request = json.dumps({"query": "ferry times", "search_recency_filter": "week"})
    done = citewell("search", "--json", request, CITEWELL_ENDPOINTS=json.dumps({"acme": service.url}))

    [result] = json.loads(done.stdout)["results"]
    assert (result["provider"], result["url"]) == ("acme", hit["link"])
    assert (service.calls[0].headers["x-key"], service.calls[0].query["within"]) == ("secret", "week")


def test_a_provider_without_its_key_says_which(citewell):
    assert "needs ACME_API_KEY" in citewell("search", "ferry", CITEWELL_PROVIDERS="acme").stderr


def test_a_broken_plug_in_is_named(citewell, installed, tmp_path):
    for module in ("acme_search", "acme_subtitles"):
        (tmp_path / f"{module}.py").write_text("import a_library_that_is_missing")
    (tmp_path / "talk.srt").write_text(SUBTITLES)
    broken = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{installed}", "CITEWELL_PROVIDERS": "acme"}

    for arguments in (["search", "ferry"], ["read", "talk.srt"]):
        assert re.search(
            r"(?s)acme_\w+:\w+ .*a_library_that_is_missing", citewell(*arguments, **broken).stderr
        )
