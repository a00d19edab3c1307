"""The files of the operator's folder, and no other file of the server."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes

from citewell.reading.failures import NotRead
from citewell.reading.formats import is_readable_name, read_document
from citewell.records import Page
from citewell.urls import FOLDER_PREFIX

MAX_FILE_BYTES = 100_000_000


def url_of(path: str) -> str:
    """The URL of a path under the folder."""
    return FOLDER_PREFIX + quote(os.fsencode(path))


def path_of(url: str) -> str:
    """The path under the folder, for people to read."""
    return unquote(url.removeprefix(FOLDER_PREFIX))


def stamp_of(status: os.stat_result) -> str:
    """Changes whenever the file does, even if its date is set back."""
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"


class FolderFiles:
    def __init__(self, folder: Path, home: Path, ocr_languages: str = "") -> None:
        self.ocr_languages = ocr_languages
        self.root = folder.resolve()
        # Citewell's own keys and indexes are no documents, even where they lie inside the folder.
        home = home.resolve()
        own = [home / name for name in ("credentials.json", "langflow", "indexes", "models")]
        self._private = {str(path) for path in (own if self.root.is_relative_to(home) else [home])}

    def stamps(self) -> dict[str, str]:
        """The stamp of each visible file, by its URL. A subfolder that cannot be opened counts as a file."""
        return dict(self._walk())

    def locate(self, url: str) -> Path:
        """Where a file of `stamps` lies. Raises NotRead for any other URL, and for what is no document."""
        path = self.root / os.fsdecode(unquote_to_bytes(url.removeprefix(FOLDER_PREFIX).partition("#")[0]))
        if not (url.startswith(FOLDER_PREFIX) and self.is_visible(path) and os.path.exists(path)):  # noqa: PTH110
            raise NotRead("invalid_url", "The folder holds no such document.")
        if path.is_dir():
            raise NotRead("unreadable", "It is a folder that cannot be opened, or its URL lacks the last /.")
        if not (path.is_file() and is_readable_name(path.name) and is_readable_name(path.resolve().name)):
            raise NotRead("unsupported_type", "Media, archives, programs and keys are not read.")
        return path

    def read(self, url: str, cancelled: threading.Event | None = None) -> Page:
        try:
            path = self.locate(url)
            if path.stat().st_size > MAX_FILE_BYTES:
                raise NotRead("too_large", f"The file is over {MAX_FILE_BYTES // 10**6} MB. Split it.")
            return read_document(
                path.read_bytes(), url, ocr_languages=self.ocr_languages, cancelled=cancelled
            )
        except NotRead as failure:
            return failure.page(url)
        except OSError as error:
            return NotRead("unreadable", f"The file cannot be opened: {error.strerror}.").page(url)

    def is_visible(self, path: Path) -> bool:
        """Both the name and the file that it may link to must lie unhidden inside the folder."""
        try:
            real = path.resolve()
            parts = path.relative_to(self.root).parts + real.relative_to(self.root).parts
        except (ValueError, OSError, RuntimeError):  # Outside it, an impossible name or a loop of links.
            return False
        return not any(map(_is_hidden, parts)) and not any(map(real.is_relative_to, self._private))

    def _walk(self) -> Iterator[tuple[str, str]]:
        waiting = [(str(self.root), FOLDER_PREFIX)]
        while waiting:
            place, prefix = waiting.pop()
            try:
                entries = list(os.scandir(place))
            except OSError:
                if prefix == FOLDER_PREFIX:
                    raise
                yield prefix.removesuffix("/"), ""
                continue
            for entry in entries:
                if _is_hidden(entry.name) or entry.path in self._private:
                    continue
                url = prefix + quote(os.fsencode(entry.name))
                try:
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append((entry.path, f"{url}/"))
                    elif entry.is_file() and (not entry.is_symlink() or self.is_visible(Path(entry.path))):
                        yield url, stamp_of(entry.stat())
                except OSError:  # It has just been removed, or is a loop of links.
                    continue


def _is_hidden(name: str) -> bool:
    """Dot files, `..`, and the lock files that Word keeps beside an open document."""
    return name.startswith((".", "~$"))
