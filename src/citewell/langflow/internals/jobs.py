"""Runs that a caller asked to have stored, as rows of LangFlow's job table.

LangFlow keeps a running job's heartbeat, and fails the job when its worker is lost.
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args
from uuid import UUID

from langflow.services.database.models.jobs.model import Job, JobEvent, JobStatus
from langflow.services.deps import get_job_service, get_settings_service
from langflow.services.jobs.service import JobService
from sqlalchemy.exc import IntegrityError
from sqlmodel import delete, select, update

from citewell.langflow.internals import require
from citewell.langflow.internals.database import execute, rows_of

RunKind = Literal["citewell_response", "citewell_chat"]
Status = Literal["in_progress", "completed", "failed", "cancelled"]

_SUMMARY = ("job_id", "status", "created_timestamp", "finished_timestamp", "job_metadata", "error")
_MOST_LISTED = 100
_LOST = {"type": "worker_lost", "message": "The server stopped before the run ended. Send the request again."}

require(Job, *_SUMMARY, "user_id", "asset_type", "result")
require(JobService.create_job, "asset_type", "initial_metadata", "status", "heartbeat")
require(JobService.start_keep_alive, "beat_now")
require(JobService.is_lease_stale, "lease_ttl_s")


class AlreadyStored(Exception):
    """There is a run with this id."""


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


class StoredRuns:
    """One user's stored runs of one kind, and no other's. They are kept for `days`."""

    def __init__(self, user_id: UUID, kind: RunKind, days: float) -> None:
        self._user_id, self._kind = user_id, kind
        self._is_own = (Job.user_id == user_id) & (Job.asset_type == kind)
        self._is_expired = Job.created_timestamp < datetime.now(UTC) - timedelta(days=days)

    async def create(self, run_id: UUID, flow_id: UUID, model: str) -> None:
        """Raises AlreadyStored. The table's primary key decides that, so it holds across workers."""
        await _delete(Job.asset_type.in_(get_args(RunKind)) & self._is_expired)
        try:
            await get_job_service().create_job(
                run_id,
                flow_id,
                asset_type=self._kind,
                user_id=self._user_id,
                initial_metadata={"model": model},
                status=JobStatus.IN_PROGRESS,
                heartbeat=True,
            )
        except IntegrityError:
            raise AlreadyStored from None

    @asynccontextmanager
    async def heartbeat(self, run_id: UUID) -> AsyncIterator[None]:
        await get_job_service().start_keep_alive(run_id, beat_now=False)
        try:
            yield
        finally:
            await get_job_service().stop_keep_alive(run_id)

    async def end(self, run_id: UUID, status: Status, **values: Any) -> None:
        """The first end of a run is its only one."""
        change = update(Job).where(self._is_own, Job.job_id == run_id, Job.status == JobStatus.IN_PROGRESS)
        await execute(change.values(status=JobStatus(status), finished_timestamp=datetime.now(UTC), **values))

    async def get(self, run_id: UUID) -> StoredRun | None:
        return next(iter(await self._select([Job], Job.job_id == run_id)), None)

    async def latest(self) -> list[StoredRun]:
        """The newest runs, without their results."""
        return await self._select([getattr(Job, name) for name in _SUMMARY])

    async def is_withdrawn(self, run_id: UUID) -> bool:
        """Whether any worker has cancelled or deleted the run."""
        return await rows_of(select(Job.status).where(Job.job_id == run_id)) in ([], [JobStatus.CANCELLED])

    async def delete(self, run_id: UUID) -> None:
        await _delete(self._is_own & (Job.job_id == run_id))

    async def _select(self, columns: list[Any], *conditions: Any) -> list[StoredRun]:
        query = select(*columns).where(self._is_own, ~self._is_expired, *conditions)
        rows = await rows_of(query.order_by(Job.created_timestamp.desc()).limit(_MOST_LISTED))
        return list(map(_stored_run, rows))


def _stored_run(row: Any) -> StoredRun:
    status = row.status.value
    # A worker may be lost before LangFlow's own sweep has noticed.
    lease = get_settings_service().settings.background_lease_ttl_s
    is_lost = status == "in_progress" and get_job_service().is_lease_stale(row, lease_ttl_s=lease)
    if is_lost or status not in get_args(Status):
        status = "failed"
    return StoredRun(
        id=row.job_id,
        model=row.job_metadata["model"],
        status=status,
        created_at=_seconds(row.created_timestamp),
        ended_at=row.finished_timestamp and _seconds(row.finished_timestamp),
        error=_LOST | (row.error or {}) if status == "failed" else None,
        result=json.loads(result["json"]) if (result := getattr(row, "result", None)) else {},
    )


async def _delete(condition: Any) -> None:
    events = delete(JobEvent).where(JobEvent.job_id.in_(select(Job.job_id).where(condition)))
    await execute(events, delete(Job).where(condition))


def _seconds(moment: datetime) -> int:
    # SQLite gives times without their zone.
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
