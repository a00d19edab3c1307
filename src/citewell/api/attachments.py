"""Files in the parts of messages, as Perplexity and OpenAI spell them."""

import mimetypes
from base64 import b64decode
from typing import Any

from citewell.api.errors import invalid
from citewell.question.parse import SUMMARISE
from citewell.records import Upload
from citewell.text import shorten

MAX_FILES = 20

_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_FILE_PARTS = ("file", "input_file", "file_url", "pdf_url")


class Attachments:
    def __init__(self) -> None:
        self.uploads: list[Upload] = []
        self.urls: list[str] = []
        self.warnings: list[str] = []

    def take_from(self, messages: list[Any]) -> list[Any]:
        """The messages without their files. What is malformed is left for the request's validation."""
        asks = [isinstance(message, dict) and message.get("role") == "user" for message in messages]
        emptied, later = [], sum(asks)
        for index, message in enumerate(messages):
            later -= asks[index]
            emptied.append(self._emptied(message, index == len(messages) - 1, later))
        return emptied

    def _emptied(self, message: Any, is_question: bool, turns_ago: int) -> Any:
        if not isinstance(message, dict) or not isinstance(message.get("content"), list):
            return message
        parts, has_file = [], False
        for part in message["content"]:
            kind = part.get("type", "text") if isinstance(part, dict) else "text"
            if kind in _TEXT_PARTS:
                parts.append(part)
            elif kind in _FILE_PARTS:
                self._take(part, turns_ago)
                has_file = True
            elif is_question:
                # An answer to "What is this?" that never saw the picture would be nonsense.
                raise invalid(f"A part of type {shorten(str(kind), 40)} cannot be read. Send text or files.")
            else:
                self.warnings = ["Ignored the images and other media of earlier messages."]
        if has_file:
            # An empty file part tells Request Parser to keep later answers from search engines.
            parts = [*(parts or [SUMMARISE]), {"type": "file"}]
        return message | {"content": parts}

    def _take(self, part: dict[str, Any], turns_ago: int) -> None:
        inner = part.get(part["type"])
        given = part | (inner if isinstance(inner, dict) else {"url": inner})
        data = given.get("file_data") or given.get("url") or given.get("file_url")
        if not isinstance(data, str):
            raise invalid("A file part needs a URL or base64 data. No files are stored, so file_id is void.")
        # Some clients send a conversation's files again with each message.
        if data.startswith(("http://", "https://")):
            self.urls = list(dict.fromkeys([*self.urls, data]))
        else:
            new = self._decoded(data, given.get("filename") or given.get("file_name"))
            others = [old for old in self.uploads if (old.name, old.content) != (new.name, new.content)]
            self.uploads = [*others, new.replace(turns_ago=turns_ago)]
        if len(self.uploads) + len(self.urls) > MAX_FILES:
            raise invalid(f"The messages have over {MAX_FILES} files. Send fewer.")

    def _decoded(self, data: str, name: Any) -> Upload:
        header, _, encoded = data.rpartition(",")
        try:
            content = b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            raise invalid("A file part holds neither an http(s) URL nor valid base64.") from None
        suffix = mimetypes.guess_extension(header.removeprefix("data:").partition(";")[0]) or ""
        name = shorten(str(name or f"file-{len(self.uploads) + 1}{suffix}"), 200)
        return Upload(name="".join(filter(str.isprintable, name)), content=content)
