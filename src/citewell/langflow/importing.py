"""Put the flows into a LangFlow, without ever overwriting one that its user has edited."""

import hashlib
import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal
from uuid import UUID

import httpx

from citewell.errors import BadSetup

Flow = dict[str, Any]
ImportStatus = Literal["created", "up to date", "updated", "kept your edits"]

# The canvas forces a field into its range at every key, which would turn 2000 into 100000. So the canvas gets
# this range, and the run checks the real one.
ANY_NUMBER = {"min": 0, "max": 10**9}

_FINGERPRINT_TAG = "citewell-fingerprint:"


@dataclass(frozen=True)
class Imported:
    endpoint: str
    id: str
    status: ImportStatus


def shipped_flows() -> list[Flow]:
    paths = sorted(files("lfx_citewell.flows").iterdir(), key=str)
    return [json.loads(path.read_bytes()) for path in paths if path.name.endswith(".json")]


def stable_id(name: str) -> str:
    """LangFlow refuses any UUID that does not look like version 4."""
    return str(UUID(bytes=hashlib.sha256(f"citewell/{name}".encode()).digest()[:16], version=4))


def stamped(flow: Flow, version: str) -> Flow:
    """Tags survive the canvas's autosave, so a later release can tell whether this flow was edited."""
    return flow | {"tags": [f"citewell:{version}", _FINGERPRINT_TAG + fingerprint(flow)]}


def fingerprint(flow: Flow) -> str:
    """A hash of what a person can edit. Merely opening a flow rewrites much else."""
    graph = flow["data"] or {}
    nodes = {node["id"]: _editable(node) for node in graph.get("nodes", [])}
    edges = sorted(
        (edge["source"], edge["target"], *(_port(edge, end) for end in ("sourceHandle", "targetHandle")))
        for edge in graph.get("edges", [])
    )
    about = ("name", "description", "endpoint_name", "mcp_enabled", "action_name", "action_description")
    # JavaScript saves 2.0 as 2.
    whole = json.loads(json.dumps([[flow.get(key) or None for key in about], nodes, edges]), parse_int=float)
    return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()[:16]


def _editable(node: dict[str, Any]) -> list[Any]:
    inner = node["data"]["node"]
    values = {
        name: None if field.get("value") in ("", []) else field.get("value")
        for name, field in inner.get("template", {}).items()
        if isinstance(field, dict) and "type" in field
    }
    texts = [inner.get(key) or None for key in ("display_name", "description", "frozen")]
    return [node["data"].get("type"), node["position"], texts, values]


def _port(edge: dict[str, Any], end: str) -> str:
    handle = edge.get("data", {}).get(end, {})
    return str(handle.get("fieldName") or handle.get("name"))


async def import_flows(client: httpx.AsyncClient, *, force: bool = False) -> list[Imported]:
    """`client` has LangFlow's base URL and the key of the user who is to own the flows."""
    user = await _call(client, "GET", "/api/v1/users/whoami")
    listing = {"header_flows": True, "remove_example_flows": True}
    saved = await _call(client, "GET", "/api/v1/flows/", params=listing)
    imported = [await _import(client, flow, user["id"], saved, force) for flow in shipped_flows()]
    current = {flow.id for flow in imported if flow.status != "kept your edits"}
    for flow_id in {flow["id"] for flow in saved} - current:
        await _open_ranges(client, await _call(client, "GET", f"/api/v1/flows/{flow_id}"))
    return imported


async def _import(
    client: httpx.AsyncClient, flow: Flow, user: str, saved: list[Flow], force: bool
) -> Imported:
    endpoint = flow["endpoint_name"]
    # One id serves one user, so everyone after the first gets an id of their own.
    ids = [flow["id"], stable_id(f"{endpoint}/{user}")]
    own = [other for other in saved if other.get("endpoint_name") == endpoint]
    own += [other for other in saved if other["id"] in ids]
    if any(other["name"] == flow["name"] and other not in own[:1] for other in saved):
        flow = stamped(flow | {"name": f"{flow['name']} (Citewell)"}, flow["tags"][0].partition(":")[2])
    if not own:
        for flow_id in ids:
            if await _put(client, flow, flow_id):
                return Imported(endpoint, flow_id, "created")
        raise BadSetup(
            f"LangFlow would not create {flow['name']}. Check that the key's user may write flows."
        )
    current = await _call(client, "GET", f"/api/v1/flows/{own[0]['id']}")
    if fingerprint(current) == fingerprint(flow):
        return Imported(endpoint, current["id"], "up to date")
    if not force and _FINGERPRINT_TAG + fingerprint(current) not in (current.get("tags") or []):
        return Imported(endpoint, current["id"], "kept your edits")
    await _put(client, flow | {"folder_id": current["folder_id"]}, current["id"])
    return Imported(endpoint, current["id"], "updated")


async def _open_ranges(client: httpx.AsyncClient, flow: Flow) -> None:
    """A flow stores its fields' ranges, which are no edit of the user's."""
    nodes = (node["data"] for node in (flow["data"] or {}).get("nodes", []))
    ours = (node["node"]["template"] for node in nodes if str(node.get("type")).startswith("ext:citewell:"))
    fields = (field for template in ours for field in template.values() if isinstance(field, dict))
    narrow = [spec for field in fields if (spec := field.get("range_spec")) and spec | ANY_NUMBER != spec]
    for spec in narrow:
        spec.update(ANY_NUMBER)
    if narrow and not flow.get("locked"):
        await _call(client, "PATCH", f"/api/v1/flows/{flow['id']}", json={"data": flow["data"]})


async def _put(client: httpx.AsyncClient, flow: Flow, flow_id: str) -> Any:
    return await _call(client, "PUT", f"/api/v1/flows/{flow_id}", json=flow | {"id": flow_id})


async def _call(client: httpx.AsyncClient, method: str, path: str, **options: Any) -> Any:
    """The reply's JSON, or None where the id that is being written belongs to another user."""
    try:
        response = await client.request(method, path, **options)
        if response.status_code in (401, 403):
            raise BadSetup(
                f"LangFlow at {client.base_url} refused the key. Set LANGFLOW_API_KEY to a key from its "
                "Settings, API Keys page."
            )
        if response.status_code == 404 and method == "PUT":
            return None
        return response.raise_for_status().json()
    except httpx.HTTPStatusError as error:
        raise BadSetup(
            f"LangFlow answered {error.response.status_code}: {error.response.text[:300]}"
        ) from None
    except (httpx.HTTPError, ValueError) as error:
        raise BadSetup(
            f"No LangFlow answers at {client.base_url} ({type(error).__name__}). Start it, or give its "
            "address by --url or LANGFLOW_BASE_URL."
        ) from None
