"""The reference pages of the nodes and the settings."""

import json
from typing import Any

from node_files import NODES, Node

from citewell.settings import Settings


def nodes_reference() -> str:
    return "\n\n".join(map(_node, NODES.values()))


def settings_reference() -> str:
    rows = []
    for name, field in Settings.model_fields.items():
        default = "your data folder" if name == "home" else _shown(field.default)
        rows.append([f"`{Settings.variable(name)}`", default, field.description or ""])
    return _table(["Variable", "Default", "Meaning"], rows)


def _node(node: Node) -> str:
    rows = [
        [f"`{field.name}`", _shown(field.value), _values(field), field.info]
        for field in node.inputs
        if field.name != "run_in"
    ]
    table = _table(["Field", "Default", "Values", "Meaning"], rows) if rows else ""
    return f"## {node.name}\n\n{node.description}\n\n{table}".strip()


def _values(field: Any) -> str:
    return ", ".join(getattr(field, "options", None) or field.input_types or [])


def _shown(value: Any) -> str:
    if isinstance(value, bool | int | float):
        return f"`{json.dumps(value)}`"
    text = ", ".join(value) if isinstance(value, list | dict) else value
    return f"`{text}`" if text and isinstance(text, str) else ""


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
