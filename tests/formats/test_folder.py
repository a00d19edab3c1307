import pytest

from citewell.reading import folder as folder_module
from citewell.reading.folder import FolderFiles


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "documents"
    names = ["a.md", "sub/Büro #1 100%.TXT", ".secret.md", ".git/notes.md", "~$lock.docx", "key.pem"]
    for name in [*names, "home/credentials.json", "home/notes.md"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("Inside.")
    (tmp_path / "outside.md").write_text("Outside.")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    (folder / "shown.md").symlink_to(folder / ".secret.md")
    (folder / "loop.md").symlink_to(folder / "loop.md")
    (folder / "key.txt").symlink_to(folder / "key.pem")
    (folder / "up").symlink_to(tmp_path)
    return folder


@pytest.fixture
def files(folder):
    return FolderFiles(folder, folder / "home")


def test_every_listed_file_is_read_by_its_url_but_for_keys(files):
    assert {url: files.read(url).text for url in files.stamps()} == {
        "folder:///a.md": "Inside.",
        "folder:///key.pem": "",
        "folder:///key.txt": "",
        "folder:///sub/B%C3%BCro%20%231%20100%25.TXT": "Inside.",
    }


def test_a_folder_that_is_also_the_home_hides_only_what_citewell_keeps_there(folder):
    assert list(FolderFiles(folder / "home", folder / "home").stamps()) == ["folder:///notes.md"]


@pytest.mark.parametrize(
    "path",
    [
        "../outside.md", "%2e%2e%2foutside.md", "{outside}", "link.md", "up/outside.md", ".secret.md",
        "shown.md", ".git/notes.md", "home/credentials.json", "loop.md", "missing.md", "a%00.md",
        "x" * 5000 + ".md",
    ],
    ids=lambda path: path[:20],
)  # fmt: skip
def test_nothing_else_can_be_read(folder, files, path):
    page = files.read("folder:///" + path.format(outside=folder.parent / "outside.md"))
    assert (page.failure_reason, page.text) == ("invalid_url", "")


def test_a_file_past_the_limit_is_refused(files, monkeypatch):
    monkeypatch.setattr(folder_module, "MAX_FILE_BYTES", 3)
    assert files.read("folder:///a.md").failure_reason == "too_large"
