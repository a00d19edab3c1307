"""The two tools as a model sees them, and its calls of them, whether native or written out as text."""

import json
import re
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from citewell.errors import BadRequest
from citewell.models.chat import Reply, ToolSchema
from citewell.models.reply_text import repaired_json, without_reasoning
from citewell.records import Recency
from citewell.text import shorten

_CALL_CHARACTERS = 6000
_FENCED_OR_TAGGED = re.compile(r"```\w*|</?tool_calls?>|\[TOOL_CALLS\]")
_NAME_KEYS = ("tool", "name", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "action_input")
_REACT = re.compile(r"^Action: *(\w+)\s+Action Input: *(.+)", re.MULTILINE)
_FUNCTION = re.compile(r"^`?(web_search|open_url)\((?:(?:query|url) ?= ?)?(\{.*\}|\"[^\"]*\"|'[^']*')", re.M)


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)


class WebSearch(Arguments):
    """Search the web. Gives passages of the best pages, labelled for citing, and the other results' URLs."""

    query: str = Field(min_length=1, max_length=8000, description="What to search for: one thing at a time.")
    recency: Recency | None = Field(None, description="Only pages this recent.")
    domains: Annotated[
        list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
    ] = Field([], max_length=20, description="Only these sites, such as python.org.")


class OpenUrl(Arguments):
    """Read one page or PDF. Gives the passages that bear on the question, labelled for citing."""

    url: str = Field(min_length=1, max_length=8000, description="A URL from the user, a result or a page.")
    question: str = Field("", max_length=8000, description="What to look for in the page.")


TOOLS: dict[str, type[WebSearch | OpenUrl]] = {"web_search": WebSearch, "open_url": OpenUrl}


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    # Only a native call has one, and some vendors keep state in it.
    id: str = ""

    def checked(self) -> WebSearch | OpenUrl:
        """The arguments in the tool's own form. Raises BadRequest."""
        if self.tool not in TOOLS:
            raise BadRequest(f"tool cannot be {shorten(self.tool, 60)!r}: use {' or '.join(TOOLS)}.")
        given = {name: value for name, value in self.arguments.items() if value not in (None, "")}
        try:
            return TOOLS[self.tool].model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            field = "".join(f".{part}" for part in problem["loc"][:1])
            raise BadRequest(f"arguments{field} of {self.tool}: {problem['msg']}.") from None

    def as_text(self) -> str:
        return json.dumps({"tool": self.tool, "arguments": self.arguments}, ensure_ascii=False)


def tool_schema(tool: str) -> ToolSchema:
    schema = TOOLS[tool].model_json_schema()
    # Several vendors refuse `anyOf` with null, so an optional field shows only its real type.
    properties = {
        name: {key: value for key, value in field.items() if key not in ("title", "default", "anyOf")}
        | field.get("anyOf", [{}])[0]
        for name, field in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    function = {"name": tool, "description": schema["description"], "parameters": parameters}
    return {"type": "function", "function": function}


def calls_in(reply: Reply) -> list[Call]:
    if reply.tool_calls:
        return [replace(_call(call.name, call.arguments), id=call.id) for call in reply.tool_calls]
    text = without_reasoning(reply.text)[:_CALL_CHARACTERS]
    if written := _REACT.findall(text) or _FUNCTION.findall(text):
        return [_call(tool, arguments) for tool, arguments in written]
    bare = _FENCED_OR_TAGGED.sub("", text).strip()
    value = repaired_json(bare) if "{" in bare else []
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            tool = next((str(item[key]) for key in _NAME_KEYS if key in item), "")
            arguments = next((item[key] for key in _ARGUMENT_KEYS if key in item), None)
            # An answer may show JSON too, so an unknown tool counts only in a reply that is all call.
            if tool in TOOLS or (tool and arguments is not None and bare.startswith(("{", "[{"))):
                flat = {key: part for key, part in item.items() if key not in _NAME_KEYS}
                calls.append(_call(tool, flat if arguments is None else arguments))
    return calls


def _call(tool: str, arguments: Any) -> Call:
    if isinstance(arguments, str):
        text = arguments.strip()[:_CALL_CHARACTERS]
        main = "url" if tool == "open_url" else "query"
        arguments = repaired_json(text) if text.startswith(("{", "[")) else {main: text.strip("\"'")}
    # Half a surrogate pair, which JSON can spell, would make the run impossible to store.
    written = json.dumps(arguments if isinstance(arguments, dict) else {}, ensure_ascii=False)
    return Call(shorten(tool, 60), json.loads(written.encode(errors="replace")))
