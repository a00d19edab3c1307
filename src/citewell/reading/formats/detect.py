"""Which reader a file needs: a plug-in's, or else by its bytes, then its declared type, then its name."""

import codecs
import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from citewell.reading.formats.raw_file import RawFile

# The name of a module of this package, or a plug-in's "module:function".
Format = str

_ENDINGS: dict[Format, str] = {
    "html": "html htm xhtml",
    "notebook": "ipynb",
    "pdf": "pdf",
    "office": "docx docm doc odt rtf xlsx xlsm xlsb xls ods pptx pptm ppsx ppt odp epub msg",
    "mail": "eml mht mhtml",
    "picture": "png jpg jpeg tif tiff webp gif bmp",
    "text": "txt md markdown mdx rst csv tsv json xml yaml yml py sh sql js ts tsx",
}
_BY_SUFFIX = {f".{ending}": kind for kind, endings in _ENDINGS.items() for ending in endings.split()}
_BY_TYPE: dict[Format, re.Pattern[str]] = {
    "html": re.compile(r"text/html|application/xhtml"),
    "pdf": re.compile("application/pdf"),
    "mail": re.compile("message/rfc822"),
    "office": re.compile(r"application/(?:msword|epub|vnd\.(?:ms-|openxml|oasis))"),
    "text": re.compile(r"text/|application/(?:[\w.-]+[+-])?(?:json|xml|yaml|toml|javascript|sql|sh)$"),
}
_SIGNATURES: dict[Format, re.Pattern[bytes]] = {
    "pdf": re.compile(rb"\s*%PDF-"),
    "office": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0|(?:\xef\xbb\xbf)?\s*\{\\rtf"),
    "picture": re.compile(
        rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL
    ),
}
_HTML_START = re.compile(
    rb"[^<\w]*(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*>\s*)*"
    rb"<(?:!doctype\s+html|html|head|body|title|div|p|h1|table)[\s>]",
    re.IGNORECASE,
)
_MIME_START = re.compile(rb"(?:[\w-]+:.*\n|[ \t].*\n)*MIME-Version:", re.IGNORECASE)
_BINARY = re.compile(rb"[\x00-\x07\x0e-\x19]")
# These are text, but must never be quoted in an answer.
_KEYS = re.compile(r"\.(?:pem|key|ppk|p12|pfx|env|tfstate)$|^id_(?:rsa|dsa|ecdsa|ed25519)", re.IGNORECASE)
_NOT_DOCUMENTS = re.compile(
    r"\.(?:mp[34]|m4[av]|wav|flac|ogg|avi|mkv|mov|webm|zip|[7gx]z|tgz|bz2|rar|tar|jar|whl|iso|dmg"
    r"|exe|dll|so|dylib|[ao]|class|pyc|wasm|bin|db|sqlite3?|[ot]tf|woff2?|eot|ico|svg|map|lock)$",
    re.IGNORECASE,
)


@cache
def plug_ins() -> dict[str, EntryPoint]:
    """The readers that other packages add, by file ending or media type."""
    return {point.name.lower().lstrip("."): point for point in entry_points(group="citewell.formats")}


def is_isolated(kind: Format | None) -> bool:
    """Whether it is read in a child process, as native code or a file that unpacks to any size must be."""
    return kind not in (None, "html", "text", "notebook")


def is_readable_name(name: str) -> bool:
    """Whether a file in a folder is worth opening. All are, but for media, archives, programs and keys."""
    has_plug_in = name.lower().rpartition(".")[2] in plug_ins()
    return not _KEYS.search(name) and (has_plug_in or not _NOT_DOCUMENTS.search(name))


def format_of(body: bytes, url: str, content_type: str = "") -> Format | None:
    """The file's reader, or None if it has none.

    >>> format_of(b"%PDF-1.7", "https://example.com/download")
    'pdf'
    """
    file = RawFile(body, url, content_type)
    ending = "" if file.media_type == "text/html" else file.suffix[1:]
    built_in = _built_in_format(file, content_type)
    # A PDF on the web often has no ending.
    names = (file.media_type, ending, "pdf" if built_in == "pdf" else "")
    plug_in = next(filter(None, map(plug_ins().get, names)), None)
    return f"{plug_in.module}:{plug_in.attr}" if plug_in else built_in


def _built_in_format(file: RawFile, content_type: str) -> Format | None:
    start = file.body[:1024]
    if signed := next((kind for kind, signature in _SIGNATURES.items() if signature.match(start)), None):
        return signed
    claimed = _claimed_format(file)
    if claimed == "pdf" and b"%PDF-" in start:
        return "pdf"
    # Many programs export a web page, a web archive or a CSV file under the name .doc or .xls.
    if claimed != "text" and _HTML_START.match(start.replace(b"\0", b"")):
        return "html"
    if claimed in (None, "office") and _MIME_START.match(start):
        return "mail"
    is_utf16 = (
        start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or "utf-16" in content_type.lower()
    )
    if not is_utf16 and len(_BINARY.findall(start)) > 1 + len(start) // 100:
        return claimed if claimed in ("pdf", "office", "picture") else None
    if claimed == "office" or not (claimed or file.media_type):
        return "text"
    return claimed


def _claimed_format(file: RawFile) -> Format | None:
    by_name = _BY_SUFFIX.get(file.suffix)
    by_type = next((kind for kind, types in _BY_TYPE.items() if types.match(file.media_type)), None)
    return by_name if by_type is None or (by_type == "text" and by_name in ("notebook", "mail")) else by_type
