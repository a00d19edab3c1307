"""Child processes for the parsers that a hostile file could crash, stall or make swallow all memory.

A child reads one file at a time and is kept for the next.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from queue import SimpleQueue
from typing import IO, cast

import psutil

from citewell.reading.failures import NotRead

MAX_MEMORY_BYTES = 2**30
MAX_CPU_SECONDS = 120
MAX_SECONDS = 900
MAX_CHILDREN = min(max(os.cpu_count() or 1, 4), 8)

_POLL_SECONDS = 0.025
_MAX_IDLE = 2
_MAX_IDLE_BYTES = 300 * 2**20
# A child gets no key or password.
_ENVIRONMENT = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT", "TESSDATA_PREFIX")


def run_isolated(read: Callable[[], bytes], cancelled: threading.Event) -> bytes:
    """Call `read`, which must pickle, in a child. Raises NotRead if the child had to be stopped, or died."""
    with _POOL.lend(cancelled) as child:
        return child.run(read, cancelled)


def start_child() -> None:
    """Have a child load its libraries now, so that the first document does not wait for that."""
    with _POOL.lock:
        _POOL.idle = _POOL.idle or [_Child()]


class _Child:
    def __init__(self) -> None:
        environment = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        self._process = psutil.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import child_main; child_main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._failure: NotRead | None = None

    def run(self, read: Callable[[], bytes], cancelled: threading.Event) -> bytes:
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(done, cancelled), daemon=True)
        watcher.start()
        try:
            _send(self._requests, pickle.dumps(read))
            # The reply is no pickle, since a file may have taken the child over.
            return _receive(self._replies)
        except (OSError, EOFError):
            raise self._failure or NotRead("unreadable", "It is damaged: its parser crashed.") from None
        finally:
            done.set()
            watcher.join()

    def is_reusable(self) -> bool:
        with suppress(psutil.Error):
            return self._process.poll() is None and self._process.memory_info().rss < _MAX_IDLE_BYTES
        return False

    def close(self) -> None:
        self._kill()
        self._process.wait()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()

    def _watch(self, done: threading.Event, cancelled: threading.Event) -> None:
        """Polling works on every system and tells which limit was passed. A resource limit does neither."""
        started = time.monotonic()
        with suppress(psutil.Error):
            used = self._cpu_seconds()
            while not (self._failure or done.wait(_POLL_SECONDS)):
                if cancelled.is_set():
                    self._failure = _cancellation()
                elif self._parser().memory_info().rss > MAX_MEMORY_BYTES:
                    limit = f"{MAX_MEMORY_BYTES // 2**20:,} MB"
                    self._failure = NotRead(
                        "too_large", f"Reading it takes over {limit} of memory. Split it."
                    )
                elif self._cpu_seconds() - used > MAX_CPU_SECONDS or time.monotonic() - started > MAX_SECONDS:
                    self._failure = NotRead("too_large", "Reading it takes too long. Split it.")
        if self._failure:
            self._kill()

    def _parser(self) -> psutil.Process:
        """On Windows, a virtual environment's Python only launches the real one."""
        return next(iter(self._process.children()), self._process) if psutil.WINDOWS else self._process

    def _cpu_seconds(self) -> float:
        return float(sum(self._parser().cpu_times()[:2]))

    def _kill(self) -> None:
        with suppress(psutil.Error):
            for process in [*self._process.children(recursive=True), self._process]:
                with suppress(psutil.Error):
                    process.kill()


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked process must not share its parent's children."""
        self.idle: list[_Child] = []
        self.lock = threading.Lock()
        self._slots = threading.Semaphore(MAX_CHILDREN)

    @contextmanager
    def lend(self, cancelled: threading.Event) -> Iterator[_Child]:
        with self._slots:
            if cancelled.is_set():
                raise _cancellation()
            child = self._take()
            try:
                yield child
            except BaseException:
                child.close()
                raise
            with self.lock:
                if is_kept := len(self.idle) < _MAX_IDLE and child.is_reusable():
                    self.idle.append(child)
            if not is_kept:
                child.close()

    def _take(self) -> _Child:
        with self.lock:
            while self.idle:
                if (child := self.idle.pop()).is_reusable():
                    return child
                child.close()
        return _Child()


_POOL = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_POOL.reset)


def _cancellation() -> NotRead:
    return NotRead("not_waited_for", "The run went on without it.")


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.writelines([len(message).to_bytes(8), message])
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    if not 0 < size <= MAX_MEMORY_BYTES or len(message := pipe.read(size)) < size:
        raise EOFError
    return message


def child_main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not get among the replies.
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError):
            while True:
                requests.put(_receive(sys.stdin.buffer))
        os._exit(0)  # The parent is gone, so nothing would stop a parser that has run away.

    import_module("citewell.reading.formats.pdf")
    threading.Thread(target=listen, daemon=True).start()
    while True:
        read = cast("Callable[[], bytes]", pickle.loads(requests.get()))
        _send(replies, read())
