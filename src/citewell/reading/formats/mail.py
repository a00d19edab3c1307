"""Mail in the Internet's format, with its attachments."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from email import message_from_bytes, policy
from email.message import EmailMessage
from urllib.parse import quote

from citewell import markdown
from citewell.reading.formats import format_of, read_in_process
from citewell.reading.formats.html import whole_text
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page
from citewell.text import shorten
from citewell.urls import UPLOAD_PREFIX

# The standard library does not know an encoding with a space after it.
_PADDED_ENCODING = re.compile(rb"(?im)^(content-transfer-encoding: *[\w-]+)[ \t]+")


@dataclass(frozen=True)
class Mail:
    subject: str
    sender: str
    recipients: dict[str, str]
    sent: datetime | None
    plain: str
    html: str
    # Each with its name and its media type.
    attachments: list[tuple[str, str, bytes]]

    def page(self, file: RawFile) -> Page:
        subject = shorten(markdown.visible(self.subject), 300)
        fields = {
            "From": self.sender,
            **self.recipients,
            "Date": f"{self.sent:%Y-%m-%d %H:%M %z}" if self.sent else "",
        }
        parts = [
            f"# {subject}" if subject else "",
            "\n".join(f"- {name}: {' '.join(value.split())}" for name, value in fields.items() if value),
            # Either form may be a stub that points to the other.
            max(whole_text(self.html), "\n".join(self.plain.splitlines()).strip(), key=_letters),
        ]
        unread = []
        for name, media_type, body in self.attachments:
            url = UPLOAD_PREFIX + quote(name, safe="", errors="replace")
            attached = replace(file, body=body, url=url, content_type=media_type)
            page, name = read_in_process(attached, format_of(body, url, media_type)), shorten(name, 200)
            parts += [f"# Attachment: {name}", page.text]
            problems = page.unread if page.scrape_successful else [f"It was not read. {page.failure_detail}"]
            unread += [f"Attachment {name}: {problem}" for problem in problems]
        return Page(
            url=file.url,
            title=subject,
            author=self.sender,
            published_date=self.sent.date() if self.sent else None,
            text=markdown.visible("\n\n".join(filter(None, parts))),
            unread=unread,
        )


def read(file: RawFile) -> Page:
    is_wide = file.body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    body = file.decode_plain().encode() if is_wide else file.body.removeprefix(codecs.BOM_UTF8)
    message = message_from_bytes(_PADDED_ENCODING.sub(rb"\1", body.lstrip()), policy=policy.default)
    texts = {"text/plain": "", "text/html": ""}
    attachments = []
    for part in _leaves(message):
        kind, name = part.get_content_type(), part.get_filename()
        content = part.get_payload(0).as_bytes() if part.is_multipart() else part.get_payload(decode=True)  # type: ignore[union-attr]
        assert isinstance(content, bytes)
        declared = f"{kind}; charset={part.get_content_charset('')}"
        if kind in texts and not name and not part.is_attachment():
            text = RawFile(content, "", declared)
            texts[kind] += "\n\n" + (text.decode() if kind == "text/html" else text.decode_plain())
        elif not _is_decoration(part):
            attachments.append((name or kind, declared, content))
    return Mail(
        subject=_header(message, "subject"),
        sender=_header(message, "from"),
        recipients={name: _header(message, name) for name in ("To", "Cc")},
        sent=getattr(message["date"], "datetime", None),
        plain=texts["text/plain"],
        html=texts["text/html"],
        attachments=attachments,
    ).page(file)


def _leaves(message: EmailMessage) -> Iterator[EmailMessage]:
    """A forwarded mail counts as one part."""
    if message.get_content_maintype() == "multipart" and message.is_multipart():
        for part in message.iter_parts():
            yield from _leaves(part)  # type: ignore[arg-type]
    else:
        yield message


def _is_decoration(part: EmailMessage) -> bool:
    """A signature, or a picture or style sheet that the text itself shows, such as a logo."""
    is_picture = "content-id" in part and part.get_content_maintype() == "image"
    is_shown = not part.is_attachment() and (is_picture or "content-location" in part)
    return is_shown or part.get_content_subtype().endswith("signature")


def _header(message: EmailMessage, name: str) -> str:
    return str(message.get(name, "")).encode(errors="replace").decode()


def _letters(text: str) -> int:
    """Plain text spells out its links, which are no more to read."""
    return sum(len(word) for word in text.split() if "://" not in word and any(map(str.isalnum, word)))
