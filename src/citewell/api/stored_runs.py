"""Runs that a caller asked to have stored, as rows of LangFlow's job table.

LangFlow keeps a running job's heartbeat, and fails the job when its worker is lost.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self
from uuid import UUID

from sqlmodel import delete, select, update

from citewell.api.backend import Account, database, rows_of
from citewell.api.job import Job, flow_for
from citewell.api.order import Order
from citewell.api.replies import Writer, encoded
from citewell.errors import ApiError
from citewell.langflow import host
from citewell.langflow.internals.server import JobEvent, JobRow, JobStatus, get_job_service, is_abandoned
from citewell.records import Run
from citewell.text import shorten

Kind = Literal["citewell_response", "citewell_chat"]
Status = Literal["in_progress", "completed", "failed", "cancelled"]

_KINDS = ("citewell_response", "citewell_chat")
_POLL_SECONDS = 1
_MOST_LISTED = 100
_STATUSES: dict[str, Status] = {
    "in_progress": "in_progress",
    "completed": "completed",
    "cancelled": "cancelled",
}
_LOST = {"type": "worker_lost", "message": "The server stopped before the run ended. Send the request again."}


@dataclass(frozen=True)
class StoredRun:
    id: UUID
    model: str
    status: Status
    created_at: int
    ended_at: int | None
    # The `type` and `message` of a run that failed.
    error: dict[str, str] | None
    # Of a completed run: its whole `reply`, and the `messages` that it answered.
    result: dict[str, Any]

    @classmethod
    def of(cls, row: Any) -> Self:
        status = "failed" if is_abandoned(row) else _STATUSES.get(row.status.value, "failed")
        return cls(
            id=row.job_id,
            model=row.job_metadata["model"],
            status=status,
            created_at=_seconds(row.created_timestamp),
            ended_at=row.finished_timestamp and _seconds(row.finished_timestamp),
            error=_LOST | (row.error or {}) if status == "failed" else None,
            result=json.loads(result["json"]) if (result := getattr(row, "result", None)) else {},
        )


class StoredRuns:
    """One user's stored runs of one kind, and no other's."""

    def __init__(self, account: Account, kind: Kind) -> None:
        self._account, self._kind = account, kind
        self._days = host.runtime().settings.stored_run_days
        self._is_own = (JobRow.user_id == account.id) & (JobRow.asset_type == kind)

    async def start(
        self,
        order: Order,
        writer: Writer,
        client_left: Callable[[], Awaitable[None]] | None,
        key: str | None = None,
    ) -> Job:
        """Start a settled order. With no `client_left`, the run outlives the connection."""
        # A front end's own task, such as a title, runs no flow.
        flow_id = UUID(int=0) if order.housekeeping else (await flow_for(order, self._account)).id
        run_id = UUID(writer.id)
        await self._delete_expired()
        await get_job_service().create_job(
            run_id,
            flow_id,
            asset_type=self._kind,
            user_id=self._account.id,
            initial_metadata={"model": writer.model, "key": key},
            status=JobStatus.IN_PROGRESS,
            heartbeat=True,
        )

        async def keep(running: Awaitable[Run]) -> Run:
            await get_job_service().start_keep_alive(run_id, beat_now=False)
            try:
                run = await running
                # As text, since PostgreSQL's JSON refuses some characters. The writer may be streaming.
                result = {
                    "json": encoded({"reply": copy(writer).whole(run), "messages": order.sent_messages})
                }
                await self._end(run_id, status=JobStatus.COMPLETED, result=result)
                return run
            except ApiError as error:
                problem = {"type": error.kind, "message": shorten(str(error), 2000)}
                await self._end(run_id, status=JobStatus.FAILED, error=problem)
                raise
            except asyncio.CancelledError:
                left = JobStatus.CANCELLED if client_left else JobStatus.FAILED
                await self._end(run_id, status=left)
                raise
            finally:
                await get_job_service().stop_keep_alive(run_id)

        return Job(order, self._account, client_left or (lambda: self._ended(run_id)), around=keep)

    async def get(self, name: str) -> StoredRun:
        """Raises ApiError. Another user's run is as unknown as one that never was."""
        with suppress(ValueError, IndexError):
            run_id = UUID(name.removeprefix("resp_").removeprefix("chatcmpl-"))
            return StoredRun.of((await self._select(JobRow, where=JobRow.job_id == run_id))[0])
        raise ApiError(
            404,
            "not_stored",
            f"There is no stored run {shorten(name, 60)!r}. A run is kept for {self._days:g} days, "
            "and only if its request had background or store set.",
        )

    async def listed(self, key: str | None = None) -> list[StoredRun]:
        """The latest, without their results. With an idempotency key, only those that have it."""
        names = ("job_id", "status", "created_timestamp", "finished_timestamp", "job_metadata", "error")
        has_key = JobRow.job_metadata["key"].as_string() == key if key else True
        return list(
            map(StoredRun.of, await self._select(*(getattr(JobRow, name) for name in names), where=has_key))
        )

    async def cancel(self, run: StoredRun) -> None:
        """The worker that has the run sees this within a second."""
        await self._end(run.id, status=JobStatus.CANCELLED)

    async def delete(self, run: StoredRun) -> None:
        await _delete(self._is_own & (JobRow.job_id == run.id))

    async def _select(self, *columns: Any, where: Any) -> list[Any]:
        query = select(*columns).where(self._is_own, where, JobRow.created_timestamp > self._expiry())
        return await rows_of(query.order_by(JobRow.created_timestamp.desc()).limit(_MOST_LISTED))

    async def _end(self, run_id: UUID, **values: Any) -> None:
        """The first end of a run is its only one."""
        is_running = (JobRow.job_id == run_id) & (JobRow.status == JobStatus.IN_PROGRESS)
        change = update(JobRow).where(self._is_own, is_running)
        async with database() as session:
            await session.exec(change.values(finished_timestamp=datetime.now(UTC), **values))

    async def _ended(self, run_id: UUID) -> None:
        """Returns when any worker has cancelled or deleted the run."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            # A database that is away for a moment does not end the run.
            with suppress(ApiError):
                statuses = await rows_of(select(JobRow.status).where(JobRow.job_id == run_id))
                if statuses in ([], [JobStatus.CANCELLED]):
                    return

    async def _delete_expired(self) -> None:
        await _delete(JobRow.asset_type.in_(_KINDS) & (JobRow.created_timestamp < self._expiry()))

    def _expiry(self) -> datetime:
        return datetime.now(UTC) - timedelta(days=self._days)


async def _delete(condition: Any) -> None:
    async with database() as session:
        await session.exec(
            delete(JobEvent).where(JobEvent.job_id.in_(select(JobRow.job_id).where(condition)))
        )
        await session.exec(delete(JobRow).where(condition))


def _seconds(moment: datetime) -> int:
    # SQLite gives times without their zone.
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
