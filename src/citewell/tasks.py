"""Running coroutines side by side."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup that raises its first error as it is, so that callers can catch it by its type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def map_in_order(
    function: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int
) -> AsyncIterator[R]:
    """Work on several items at a time, and yield the results in the items' order."""
    slots = asyncio.Semaphore(at_once)

    async def work_on(item: T) -> R:
        async with slots:
            return await function(item)

    tasks = deque(asyncio.create_task(work_on(item)) for item in items)
    try:
        while tasks:
            yield await tasks.popleft()
    finally:
        for task in tasks:
            task.cancel()
