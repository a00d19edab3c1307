"""What every format's reader is given."""

import re
from dataclasses import dataclass
from posixpath import basename, splitext
from urllib.parse import unquote

from w3lib.encoding import html_encoding, html_to_unicode

from citewell.reading.failures import NotRead

_PATH = re.compile(r"(?:[a-z]+://[^/?#]*)?([^?#]*)", re.IGNORECASE)
_SAYS_NOTHING = ("application/octet-stream", "binary/octet-stream", "application/x-download")


@dataclass(frozen=True)
class RawFile:
    body: bytes
    url: str
    content_type: str = ""
    ocr_languages: str = ""

    @property
    def media_type(self) -> str:
        """The declared type without its parameters, or "" if it says nothing."""
        declared = self.content_type.partition(";")[0].strip().lower()
        return "" if declared in _SAYS_NOTHING else declared

    @property
    def name(self) -> str:
        return basename(unquote(_PATH.findall(self.url)[0]).rstrip("/"))

    @property
    def suffix(self) -> str:
        return splitext(self.name)[1].lower()

    @property
    def is_on_web(self) -> bool:
        return self.url.lower().startswith(("http://", "https://"))

    def unsupported(self) -> NotRead:
        kind = self.media_type or self.suffix or "of no known type"
        return NotRead(
            "unsupported_type", f"Its content ({kind}) is not read. Save it as PDF, an office file or text."
        )

    def decode(self) -> str:
        """The text, by its byte-order mark, header or meta tag. Only an undeclared encoding is guessed."""
        return html_to_unicode(self.content_type, self.body)[1]

    def decode_plain(self) -> str:
        """As `decode`, for a file in which a meta tag is only an example."""
        encoding = html_encoding(self.content_type, re.sub(rb"(?i)<meta", b"", self.body))
        return html_to_unicode(f"text/plain; charset={encoding}", self.body)[1]
