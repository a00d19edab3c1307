"""All that Citewell uses of LangFlow beyond its interface for components: private names, and patches.

Each is checked, so that a LangFlow which has changed one stops the start instead of running without a
safeguard. This file has what the nodes need. The others need LangFlow's server, and check their names as they
load. docs/deployment.md lists the patches.
"""

import inspect
from collections.abc import Awaitable, Callable, Container
from functools import cache, wraps
from typing import Any, NamedTuple
from uuid import uuid4

from lfx.custom.custom_component.component import Component
from lfx.graph.graph.base import Graph
from lfx.memory import aget_messages
from lfx.memory.flow_context import resolve_message_owner_id, should_persist_messages
from lfx.observability import get_execution_protocol
from lfx.schema.message import ErrorMessage, Message
from lfx.services.deps import get_storage_service
from lfx.utils import schemas
from lfx.utils.file_path_security import component_file_access_scopes

from citewell.errors import BadRequest, BadSetup

# The kinds of principal that stand for an account. Any other, even one that LangFlow adds, is a visitor.
_ACCOUNTS = {"actor", "flow_owner", "deployment_owner", "job_owner", "headless_operator"}
_LOGINS = {"jwt", "auto_login", "external"}
# Each function of LangFlow, and the names that it must still use.
_RELIED_ON = {
    Component.__init__: ["_attributes", "_current_output"],
    Component.send_message: ["_store_message", "_send_message_event"],
    Component.build_results: ["send_error"],
    Graph.__init__: ["execution_principal", "persist_messages", "vertices_to_run"],
    Graph.build_vertex: ["get_cache", "set_cache", "files", "inputs_dict"],
}


class SavedNode(NamedTuple):
    # As `ext:citewell:Reranker`.
    type: str
    code: str
    values: dict[str, Any]


@cache
def install() -> None:
    """Check what the nodes rely on, and make freezing safe. Raises BadSetup."""
    for function, names in _RELIED_ON.items():
        require(function, *names)
    _keep_runs_apart()
    _allow_any_attachment()


def _allow_any_attachment() -> None:
    """Chat Input fails on a file unless its path holds the name of a known type. Every path holds a slash."""
    require(schemas.ChatOutputResponse.validate_files.__func__, "IMG_FILE_TYPES")
    schemas.IMG_FILE_TYPES = [*schemas.IMG_FILE_TYPES, "/", "\\"]


def require(subject: Any, *names: str) -> None:
    """Raises BadSetup unless a function of LangFlow still uses these names, or a table has these columns."""
    if hasattr(subject, "model_fields"):
        known = subject.model_fields
    else:
        code = inspect.unwrap(subject).__code__
        known = (*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_consts)
    if missing := [name for name in names if name not in known]:
        raise BadSetup(
            f"Citewell cannot run safely in this LangFlow, whose {subject.__qualname__} has no {missing[0]}. "
            "Install the version that Citewell names: pip install '.[server]'"
        )


def is_visitor(graph: Any) -> bool:
    """Whether the run is for someone with no account: through a shared Playground, or a public project."""
    return getattr(getattr(graph, "execution_principal", None), "kind", None) not in _ACCOUNTS


def in_playground() -> bool:
    protocol = get_execution_protocol()
    if protocol != "v2":
        return bool(protocol == "v2.public")
    from langflow.services.auth.context import get_current_auth_context

    return getattr(get_current_auth_context(), "method", None) in _LOGINS


def on_canvas(graph: Any) -> bool:
    """Whether a person who is logged in runs the flow in its editor, or in the editor's Playground."""
    return in_playground() and not is_visitor(graph)


def upload_folders(node: Any) -> tuple[str, ...]:
    """The folders of LangFlow's storage that a run may read. LangFlow would open the owner's to visitors."""
    return () if is_visitor(node.graph) else tuple(component_file_access_scopes(node))


def values_of(node: Any) -> dict[str, Any]:
    """A node's fields and inputs. Read as attributes, they could collide with the class's own."""
    return dict(node._attributes)


def output_in_progress(node: Any) -> str:
    return str(node._current_output)


def typed_input(graph: Any) -> str:
    """What the run's Chat Input was given."""
    return " ".join(str(v.raw_params.get("input_value", "")) for v in graph.vertices if v.is_input)


def storage() -> Any:
    return get_storage_service()


def stores_messages() -> bool:
    return bool(should_persist_messages())


def store_no_more_messages(graph: Any) -> None:
    graph.persist_messages = False


def is_watched(node: Any) -> bool:
    """Whether the run's events go to a chat as they happen."""
    return node.get_event_manager() is not None and _reaches_the_chat(node.graph)


def _reaches_the_chat(graph: Any) -> bool:
    """False for a run that a node's own button started, and that stops at that node."""
    return any(graph.get_vertex(name).is_output for name in graph.vertices_to_run)


async def store_message(node: Any, message: Message) -> Message:
    """Add or update a message in the chat's history, and tell no one."""
    stored = await node._store_message(message)
    if not stored.has_id():
        stored.id = str(uuid4())
    return stored


async def show_message(node: Any, message: Message) -> None:
    """Send a message to whoever watches the run, and store nothing."""
    await node._send_message_event(message)


def show_token(node: Any, message: Message, text: str) -> None:
    node.get_event_manager().on_token(data={"chunk": text, "id": str(message.get_id())})


def end_in_failure(node: Any, cause: str) -> None:
    """Tell whoever watches that the run failed. With no category, the chat adds no message of its own."""
    node.get_event_manager().on_error(data={"text": cause})


async def stored_messages(graph: Any, sender: str, session_id: str | None, limit: int) -> list[Message]:
    """The newest messages of a chat, or with no `session_id`, of all the flow's chats."""
    owner = resolve_message_owner_id(graph)
    found = await aget_messages(
        sender, session_id=session_id, flow_id=graph.flow_id, user_id=owner, limit=limit
    )
    return list(found)


def feeds_other_nodes(node: Any) -> bool:
    """Whether a node that is not Citewell's takes this node's Run."""
    edges = (edge for edge in node.get_vertex().outgoing_edges if edge.source_handle.name == "run_out")
    return not all(_is_ours(node.graph.get_vertex(edge.target_id)) for edge in edges)


def is_fed_by_another_node(node: Any) -> bool:
    source = node.get_incoming_edge_by_target_param("run_in")
    return bool(source) and not _is_ours(node.graph.get_vertex(source))


def line_through(node: Any, types: Container[str]) -> list[SavedNode]:
    """The nodes of these types that are joined to this one, Run to Run, with no other node in between."""
    if node.get_vertex() is None:
        return []
    saved = {vertex.id: _saved(vertex) for vertex in node.graph.vertices}
    sources = {
        edge.target_id: edge.source_id
        for edge in node.graph.edges
        if edge.target_param == "run_in"
        and saved[edge.source_id].type in types
        and saved[edge.target_id].type in types
    }
    targets, line = {source: target for target, source in sources.items()}, [node.get_vertex().id]
    while (before := sources.get(line[0])) and before not in line:
        line.insert(0, before)
    while (after := targets.get(line[-1])) and after not in line:
        line.append(after)
    return [saved[name] for name in line if saved[name].type in types]


def saved_code(node: Any) -> str | None:
    """The copy of its file that a node has in its flow."""
    return _saved(vertex).code if (vertex := node.get_vertex()) else None


def _saved(vertex: Any) -> SavedNode:
    code = vertex.data["node"]["template"].get("code", {}).get("value")
    return SavedNode(vertex.data["type"].partition("@")[0], str(code), vertex.params)


def _is_ours(vertex: Any) -> bool:
    return "citewell" in _saved(vertex).code


def _keep_runs_apart() -> None:
    """LangFlow keeps each node's last output by user and node id, and replays it if the node is frozen.

    Our output holds the question and its files, and our flows share node ids. So a flow with a Citewell node
    replays only on its own canvas, within one chat. No other run is kept or replayed.
    """
    build_vertex = Graph.build_vertex

    @wraps(build_vertex)
    async def build_apart(graph: Any, vertex_id: str, **arguments: Any) -> Any:
        if any(map(_is_ours, graph.vertices)):
            if arguments.get("files") and is_visitor(graph):
                _refuse_files(graph, arguments.get("event_manager"))
            if on_canvas(graph) and not arguments.get("files"):
                await _repeat_last_question(graph, vertex_id, arguments)
            for name in ("get_cache", "set_cache"):
                access = arguments.get(name)
                arguments[name] = _within_chat(access, graph) if access and on_canvas(graph) else None
        return await build_vertex(graph, vertex_id, **arguments)

    Graph.build_vertex = build_apart


def _refuse_files(graph: Any, events: Any) -> None:
    """A visitor cannot upload, so any file that a visitor names is the owner's."""
    refusal = BadRequest("Visitors of a shared flow cannot attach files.")
    if events:
        said = ErrorMessage(refusal, graph.session_id, flow_id=graph.flow_id, include_traceback=False)
        events.on_error(data=said.data)
    raise refusal


async def _repeat_last_question(graph: Any, vertex_id: str, arguments: dict[str, Any]) -> None:
    """A node's own run button sends no question, and Chat Input would put an empty one into the chat."""
    vertex = graph.get_vertex(vertex_id)
    if vertex.data["type"] != "ChatInput" or (arguments.get("inputs_dict") or {}).get("input_value"):
        return
    question, files = vertex.raw_params.get("input_value"), None
    chat = None if str(graph.session_id) == str(graph.flow_id) else graph.session_id
    if not question and (asked := await stored_messages(graph, "User", chat, 1)):
        question, files = asked[0].text, [str(getattr(file, "path", file)) for file in asked[0].files or []]
        graph.session_id = asked[0].session_id
    is_said = bool(question) and _reaches_the_chat(graph)
    vertex.update_raw_params({"should_store_message": is_said}, overwrite=True)
    arguments.update(inputs_dict={"input_value": question, "session": graph.session_id}, files=files)


def _within_chat(access: Callable[..., Awaitable[Any]], graph: Any) -> Callable[..., Awaitable[Any]]:
    return lambda key, **more: access(key=f"{key}:flow:{graph.flow_id}:chat:{graph.session_id}", **more)
