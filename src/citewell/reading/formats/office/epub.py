"""EPUB books: their chapters in reading order, each read whole as HTML."""

from citewell.dates import parse_date
from citewell.reading.failures import NotRead
from citewell.reading.formats.html import whole_text
from citewell.reading.formats.office.archive import Archive, beside
from citewell.reading.formats.raw_file import RawFile
from citewell.records import Page


def read(file: RawFile, kind: str) -> Page:
    archive = Archive(file.body)
    name = archive.xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    book = archive.xml(name)
    items = {item.get("id"): beside(name, item.get("href", "")) for item in book.iter("{*}item")}
    chapters = list(dict.fromkeys(items[entry.get("idref")] for entry in book.iter("{*}itemref")))
    locked = archive.xml("META-INF/encryption.xml").iter("{*}CipherReference")
    if any(beside("", reference.get("URI", "")) in chapters for reference in locked):
        raise NotRead("unreadable", "The book is locked with DRM.")
    texts = (
        whole_text(RawFile(archive.read(chapter), chapter).decode(), is_xml=True)
        for chapter in chapters
        if chapter in archive.sizes
    )
    title, author, day = (book.findtext(f".//{{*}}{field}", "") for field in ("title", "creator", "date"))
    return Page(
        url=file.url,
        text="\n\n".join(filter(None, texts)),
        title=title.strip(),
        author=author,
        published_date=parse_date(day),
        unread=[
            f"The chapter {one} is missing from the file." for one in chapters if one not in archive.sizes
        ],
    )
