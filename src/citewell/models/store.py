"""Converted models on disk: fetched and converted once, by one process, and checked before each use."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

GRAPH = "model.onnx"
# Only an embedding model has this file.
POOLING = "1_Pooling/config.json"
MAX_TOKENS = 512
ADAPTERS = sorted(Path(__file__).parent.glob("*.safetensors"))

# Raise this when the graph changes, so that stored models are converted again.
_FORMAT = 5
_SOURCE_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
_HUB_SECONDS = 8
_CHECKSUM = "checksum"


class Unavailable(Exception):
    """A model cannot be had. The message says why."""


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._converter: subprocess.Popen[str] | None = None

    def prepare(self, model: str, show_progress: bool) -> Path:
        """The folder of a converted model, given its Hugging Face name or its own folder."""
        target = self._folder / _stored_name(model)
        if not _is_intact(target):
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{target}.lock"):
                if not _is_intact(target):
                    self._convert_apart(model, target, show_progress)
        return target

    def holds(self, model: str) -> bool:
        return (self._folder / _stored_name(model)).is_dir()

    def stop(self) -> None:
        if self._converter:
            self._converter.kill()

    def _convert_apart(self, model: str, target: Path, show_progress: bool) -> None:
        for abandoned in self._folder.glob(f"{target.name}.draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(f"{target}.draft-{os.getpid()}")
        # Converting takes about a gigabyte, which only the end of a process is sure to give back.
        try:
            self._converter = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, model, draft],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if show_progress else subprocess.DEVNULL,
                text=True,
            )
            reason, _ = self._converter.communicate()
            if self._converter.returncode:
                raise Unavailable(reason.strip() or "its conversion was stopped, perhaps for lack of memory")
            shutil.rmtree(target, ignore_errors=True)
            draft.rename(target)
        finally:
            self.stop()
            shutil.rmtree(draft, ignore_errors=True)


def _stored_name(model: str) -> str:
    identity = f"{_FORMAT} {[zlib.crc32(adapter.read_bytes()) for adapter in ADAPTERS]} {model}"
    for name in _SOURCE_FILES:
        if (path := Path(model, name).expanduser()).is_file():
            identity += f" {path.resolve()} {path.stat().st_mtime_ns}"
    readable = re.sub(r"[^\w-]", "-", Path(model).name)[:80]
    return f"{readable}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]}"


def _checksum(folder: Path) -> bytes:
    total = 0
    for path in sorted(set(folder.iterdir()) - {folder / _CHECKSUM}):
        with path.open("rb") as file:
            for block in iter(partial(file.read, 1 << 20), b""):
                total = zlib.crc32(block, total)
    return b"%08x" % total


def _is_intact(folder: Path) -> bool:
    return (folder / _CHECKSUM).is_file() and (folder / _CHECKSUM).read_bytes() == _checksum(folder)


def _fetch(model: str) -> Path:
    from huggingface_hub import model_info, snapshot_download
    from huggingface_hub.errors import HFValidationError

    if (folder := Path(model).expanduser()).is_dir():
        return folder
    wanted = [*_SOURCE_FILES, POOLING]
    try:
        # The download's own first request would wait for ever behind a firewall that drops it.
        model_info(model, timeout=_HUB_SECONDS)
    except HFValidationError:
        raise Unavailable("it is neither a folder nor a Hugging Face name") from None
    except Exception:
        with suppress(FileNotFoundError):
            return Path(snapshot_download(model, allow_patterns=wanted, local_files_only=True))
        raise Unavailable("Hugging Face cannot be reached, or does not serve it") from None
    return Path(snapshot_download(model, allow_patterns=wanted))


def _write_draft(model: str, draft: Path) -> None:
    from citewell.models.convert import convert

    print(f"Fetching and converting {model}. This is done once.", file=sys.stderr)
    source = _fetch(model)
    if missing := [name for name in _SOURCE_FILES if not (source / name).is_file()]:
        raise Unavailable(f"it has no {' or '.join(missing)}")
    draft.mkdir()
    convert(source, draft / GRAPH, MAX_TOKENS)
    shutil.copyfile(source / "tokenizer.json", draft / "tokenizer.json")
    (draft / _CHECKSUM).write_bytes(_checksum(draft))


def describe(error: Exception) -> str:
    """The cause on one line. Callers of the API see it, so a system error leaves out its path."""
    return (getattr(error, "strerror", None) or str(error) or repr(error)).splitlines()[0].rstrip(".")


if __name__ == "__main__":
    try:
        _write_draft(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        print(describe(error))
        sys.exit(1)
