"""Photographs, scans and screenshots, read by OCR."""

import io
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from PIL import Image, ImageFile, ImageOps

from citewell.anchors import unread_sentences
from citewell.reading.failures import NotRead
from citewell.reading.formats import ocr
from citewell.reading.formats.layout import PageLines, lay_out
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Anchor, Page

MAX_PIXELS = 120_000_000
MAX_FRAMES = 2000

_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP")
# In pixels. A smaller picture is an icon. The second is the size below which a screenshot is enlarged.
_SMALLEST_SIDE, _SMALL_SIDE = 64, 1600


def read(file: RawFile) -> Page:
    picture = _open(file.body)
    count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    if count > MAX_FRAMES:
        raise NotRead("too_large", f"It has {count:,} pages, and the limit is {MAX_FRAMES:,}. Split it.")
    text, anchors, reasons = _text([partial(_frame, picture, number) for number in range(count)], file)
    return Page(
        url=file.url,
        content_type=picture.get_format_mimetype() or "",
        text=text,
        anchors=anchors if count > 1 else [],
        unread=unread_sentences("page", reasons) if count > 1 else list(reasons.values()),
        share_unread=len(reasons) / count,
    )


def embedded_text(bodies: list[bytes], file: RawFile) -> tuple[str, str]:
    """The text of a document's pictures, and the reason if any was not read. Drawings are passed over."""
    pictures = []
    for body in bodies:
        with suppress(OSError, NotRead):
            pictures.append(partial(_frame, _open(body), 0))
    text, _, reasons = _text(list(pictures), file)
    return text, next(iter(reasons.values()), "")


def _open(body: bytes) -> ImageFile.ImageFile:
    Image.MAX_IMAGE_PIXELS = None  # Ours is the limit, and only a child process runs this.
    picture = Image.open(io.BytesIO(body), formats=_FORMATS)
    if picture.width * picture.height > MAX_PIXELS:
        raise NotRead("too_large", f"It has over {MAX_PIXELS // 10**6} million pixels. Make it smaller.")
    if max(picture.size) < _SMALLEST_SIDE:
        raise NotRead("empty", "It is too small to hold text.")
    return picture


def _text(frames: list[Callable[[], Image.Image]], file: RawFile) -> tuple[str, list[Anchor], dict[int, str]]:
    readings = list(ocr.recognize(frames, file.ocr_languages))
    text, anchors = lay_out([PageLines(reading.lines, 0, ocr.PAGE_HEIGHT) for reading in readings])
    return text, anchors, {number: one.reason for number, one in enumerate(readings, 1) if one.reason}


def _frame(picture: Image.Image, number: int) -> Image.Image:
    """Upright, grey on white, and of a size that Tesseract reads well."""
    picture.seek(number)
    picture.draft("L", (ocr.MAX_SIDE, ocr.MAX_SIDE))
    frame = ImageOps.exif_transpose(picture)
    if frame.mode.startswith("I;16"):  # Converting would clip all but the darkest grey to white.
        frame = frame.convert("I").point(lambda grey: grey / 256)
    if frame.has_transparency_data:
        frame = Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame.convert("RGBA"))
    frame = frame.convert("L")
    if max(frame.size) < _SMALL_SIDE:
        return frame.resize((2 * frame.width, 2 * frame.height), Image.Resampling.LANCZOS)
    # A long screenshot or a receipt is tall, and still has small letters.
    return ImageOps.scale(frame, ocr.MAX_SIDE / min(frame.size)) if min(frame.size) > ocr.MAX_SIDE else frame
