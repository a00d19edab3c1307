"""What the API and the Ask page need of LangFlow's server: accounts, saved flows, messages and files."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Self
from uuid import UUID

from fastapi import HTTPException, Request
from langflow.api.v1.endpoints import simple_run_flow
from langflow.api.v1.schemas import SimplifiedAPIRequest
from langflow.helpers.flow import get_flow_by_id_or_endpoint_name
from langflow.services.auth.utils import api_key_security, get_current_user_optional
from langflow.services.authorization import FlowAction, ensure_flow_permission
from langflow.services.database.models import ApiKey, Flow, MessageTable, User
from langflow.services.database.models.api_key.crud import hash_api_key
from langflow.services.deps import get_storage_service, session_scope
from lfx.memory.flow_context import set_messages_persist
from lfx.schema.message import Message
from sqlalchemy import event
from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import delete, select, update

from citewell.errors import ApiError, BadSetup
from citewell.langflow.internals import require

require(simple_run_flow, "api_key_user", "expose_error_details")
require(ensure_flow_permission, "flow_id", "flow_user_id", "workspace_id", "folder_id")
require(hash_api_key, "sha256", "hexdigest")
require(ApiKey, "api_key_hash")
require(Flow, "endpoint_name", "updated_at", "user_id", "workspace_id", "folder_id", "data")
require(MessageTable, "user_id", "context_id", "session_metadata", "files", "category")

_FLOW_NAME = re.compile(r"[A-Za-z0-9_-]{1,255}")


@contextmanager
def _using_database() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A run wraps the failure of its own bookkeeping once, and that of a node more often.
        if not any(isinstance(link, SQLAlchemyError) for link in (error, error.__cause__)):
            raise
        message = "LangFlow cannot use its database, which may be down or full. Its log has the cause."
        raise ApiError(503, "unavailable", message, retryable=True) from None


@asynccontextmanager
async def database() -> AsyncIterator[Any]:
    with _using_database():
        async with session_scope() as session:
            yield session


async def rows_of(query: Any) -> list[Any]:
    async with database() as session:
        return list((await session.exec(query)).all())


async def execute(*statements: Any) -> None:
    async with database() as session:
        for statement in statements:
            await session.exec(statement)


async def issued_keys() -> dict[str, bool]:
    """The SHA-256 of each key in LangFlow's database, and whether it is an administrator's."""
    rows = await rows_of(select(ApiKey.api_key_hash, User.is_superuser).join(User))
    return {digest: is_admins for digest, is_admins in rows if digest}


def on_key_issued(note: Callable[[str], object]) -> None:
    event.listen(ApiKey, "after_insert", lambda mapper, connection, key: note(key.api_key_hash))


@dataclass(frozen=True)
class SavedFlow:
    _row: Any
    _user: Any

    @property
    def id(self) -> UUID:
        return UUID(str(self._row.id))

    @property
    def name(self) -> str:
        return str(self._row.endpoint_name or self._row.id)

    @property
    def _nodes(self) -> list[dict[str, Any]]:
        return list((self._row.data or {}).get("nodes", []))

    def has_node(self, class_name: str) -> bool:
        return any(class_name in str(node.get("data", {}).get("type")) for node in self._nodes)

    def has_wire(self, input_name: str) -> bool:
        ends = (
            edge.get("data", {}).get("targetHandle", {}) for edge in (self._row.data or {}).get("edges", [])
        )
        return any(end.get("fieldName") == input_name for end in ends)

    async def run(self, text: str) -> str:
        """The text of Chat Output. Call it in a task of its own, where it turns off storing messages."""
        flow, user = self._row, self._user
        place = {"workspace_id": flow.workspace_id, "folder_id": flow.folder_id}
        try:
            await ensure_flow_permission(
                user, FlowAction.EXECUTE, flow_id=flow.id, flow_user_id=flow.user_id, **place
            )
        except HTTPException:
            raise ApiError(403, "permission_error", f"This key may not run {self.name}.") from None
        if self.has_node("RequestParser") and not self.has_node("ChatInput"):
            raise BadSetup(f"The flow {self.name} has no Chat Input. Connect one to Request Parser.")
        set_messages_persist(False)
        request = SimplifiedAPIRequest(input_value=text)
        with _using_database():
            response = await simple_run_flow(flow, request, api_key_user=user, expose_error_details=True)
        results = [result for outputs in response.outputs for result in outputs.outputs if result]
        # The copies in `result.messages` have every line break doubled, which breaks tables and code.
        said = [value for result in results for value in (result.results or {}).values()]
        return "\n\n".join(str(message.text or "") for message in said if isinstance(message, Message))


@dataclass(frozen=True)
class Account:
    _user: Any

    @classmethod
    async def of_key(cls, key: str) -> Self | None:
        try:
            with _using_database():
                return cls(await api_key_security(None, key)) if key and key.isascii() else None
        except HTTPException as error:
            if error.status_code < 500:
                return None
            raise ApiError(503, "unavailable", "LangFlow cannot check keys now.", retryable=True) from None

    @classmethod
    async def of_login(cls, request: Request) -> Self | None:
        """The user whom LangFlow's own cookie names."""
        async with database() as session:
            user = await get_current_user_optional(request, session)
        return cls(user) if user and user.is_active else None

    @property
    def id(self) -> UUID:
        return UUID(str(self._user.id))

    @property
    def name(self) -> str:
        return str(self._user.username)

    async def read_upload(self, folder: UUID, name: str) -> bytes:
        """A file in the folder of the user or of one of their flows. Raises OSError or ValueError."""
        async with database() as session:
            flow = await session.get(Flow, folder)
        if self.id != (flow.user_id if flow else folder):
            raise PermissionError
        return bytes(await get_storage_service().get_file(str(folder), name))

    async def flow(self, name: str) -> SavedFlow | None:
        """The user's own flow with this endpoint name or id."""
        if not _FLOW_NAME.fullmatch(name):
            return None
        try:
            with _using_database():
                return SavedFlow(await get_flow_by_id_or_endpoint_name(name, self._user.id), self._user)
        except HTTPException:
            return None

    async def endpoints(self) -> dict[str, int]:
        """The endpoint names of the user's flows, each with the time of its last change."""
        query = select(Flow.endpoint_name, Flow.updated_at).where(Flow.user_id == self._user.id)
        rows = await rows_of(query)
        return {name: int(changed.timestamp()) if changed else 0 for name, changed in rows if name}


@dataclass(frozen=True)
class StoredMessage:
    id: UUID
    flow_id: UUID
    session_id: str
    context_id: str
    timestamp: datetime
    sender: str
    sender_name: str
    text: str
    session_metadata: dict[str, Any]


class UserData:
    """The messages and files of one user, and of no other."""

    def __init__(self, user_id: UUID) -> None:
        self._user_id = user_id
        self._is_own = MessageTable.user_id == self._user_id

    async def messages(
        self, context: str, *, sender: str = "", limit: int | None = None
    ) -> list[StoredMessage]:
        """Those whose context id starts so, newest first."""
        query = self._select(MessageTable.context_id.startswith(context))
        query = query.where(MessageTable.sender == sender) if sender else query
        rows = await rows_of(query.order_by(MessageTable.timestamp.desc()).limit(limit))
        return [StoredMessage(*row) for row in rows]

    async def message(self, message_id: UUID) -> StoredMessage | None:
        rows = await rows_of(
            self._select(MessageTable.id == message_id, MessageTable.context_id.is_not(None))
        )
        return StoredMessage(*rows[0]) if rows else None

    async def contexts_with(self, words: str, context: str) -> set[str]:
        has_words = MessageTable.text.icontains(words, autoescape=True)
        is_within = MessageTable.context_id.startswith(context)
        return set(await rows_of(select(MessageTable.context_id).where(self._is_own, is_within, has_words)))

    async def add_messages(self, messages: list[StoredMessage]) -> None:
        async with database() as session:
            session.add_all(
                MessageTable(**asdict(message), user_id=self._user_id, files=[], category="message")
                for message in messages
            )

    async def update_message(self, message: StoredMessage) -> None:
        change = update(MessageTable).where(self._is_own, MessageTable.id == message.id)
        await execute(change.values(text=message.text, session_metadata=message.session_metadata))

    async def delete_messages(self, ids: list[UUID]) -> None:
        await execute(delete(MessageTable).where(self._is_own, MessageTable.id.in_(ids)))

    async def save_file(self, name: str, content: bytes) -> str:
        """Its path, as Chat Input would take it."""
        await get_storage_service().save_file(str(self._user_id), name, content)
        return f"{self._user_id}/{name}"

    async def read_file(self, path: str) -> bytes:
        """Raises FileNotFoundError."""
        return bytes(await get_storage_service().get_file(str(self._user_id), path.partition("/")[2]))

    async def delete_file(self, path: str) -> None:
        await get_storage_service().delete_file(str(self._user_id), path.partition("/")[2])

    def _select(self, *conditions: Any) -> Any:
        columns = (getattr(MessageTable, field.name) for field in fields(StoredMessage))
        return select(*columns).where(self._is_own, *conditions)
