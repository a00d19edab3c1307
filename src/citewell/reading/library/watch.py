"""Whether a large folder has changed, without looking at each of its files."""

import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

from citewell.reading.folder import FolderFiles


class Watch:
    def __init__(self, files: FolderFiles) -> None:
        self._files = files
        self._events: Generator[set[Any], None, None] | None = None
        self._changed_at = 0.0

    def last_change(self) -> float:
        """When a change was last noticed, by the monotonic clock. Now, if there is no telling."""
        from watchfiles import watch

        try:
            is_new = self._events is None
            self._events = self._events or watch(
                self._files.root,
                watch_filter=None,
                rust_timeout=1,
                step=1,
                debounce=10,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
            paths = [Path(path) for _, path in next(self._events)]
        except (OSError, RuntimeError, StopIteration):  # Usually the system's limit on watches.
            return time.monotonic()
        if is_new or any(map(self._files.is_visible, paths)):
            self._changed_at = time.monotonic()
        return self._changed_at

    def close(self) -> None:
        if self._events:
            self._events.close()
