"""Small pages and documents, built on the spot."""

import io
import zipfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from citewell.reading.formats import read_document

# Our own small documents, as LibreOffice saves them.
FILES = Path(__file__).parent / "files"
URL = "https://example.com/page"
OPEN_XML = "http://schemas.openxmlformats.org"
RELATIONS = f"{OPEN_XML}/officeDocument/2006/relationships"


def paragraphs(count, subject="tides"):
    return [
        f"Paragraph {number} about {subject} says that the water rises and falls twice a day on this coast."
        for number in range(count)
    ]


def prose(count, subject="tides"):
    return "".join(f"<p>{text}</p>" for text in paragraphs(count, subject))


def read_html(body, head="", url=URL):
    return read_document(f"<!doctype html><head>{head}</head><body>{body}".encode(), url, "text/html")


def pdf(*pages, title="", turned=False):
    """Each page is a list of `(x, y, text)` or `(x, y, text, size)`. `turned` sets the text sideways."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", f"<</Title({title})>>"]
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    for page in pages:
        stream = "0 1 -1 0 792 0 cm " * turned + "".join(
            f"BT /F {size[0] if size else 10} Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text, *size in page
        )
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
        contents = f"/Contents {len(objects)} 0 R/Rotate {90 * turned}"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 792 792]/Resources{font}{contents}>>")
    kids = " ".join(f"{number} 0 R" for number in range(5, len(objects) + 1, 2))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R/Info 3 0 R>>\n%%EOF".encode("cp1252")


def pdf_of(contents, *others, page=b"", catalog=b""):
    """One page from raw objects. Its contents are object 4, and the others follow."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R%s>>" % catalog,
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R%s>>" % page,
        contents,
        *others,
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def column(lines, x=72, top=700):
    return [(x, top - 12 * place, line) for place, line in enumerate(lines)]


def upload(name, body, **options):
    return read_document(body if isinstance(body, bytes) else body.encode(), f"upload:///{name}", **options)


def zipped(parts):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as entries:
        for name, content in parts.items():
            entries.writestr(name, content)
    return archive.getvalue()


def docx(body, **parts):
    """Each other part is given by its kind, as `header="<w:p>…"`."""
    spaces = f'xmlns:w="{OPEN_XML}/wordprocessingml/2006/main" xmlns:r="{RELATIONS}"'
    parts["styles"] = parts.get("styles", "") + "".join(
        f'<w:style w:type="paragraph" w:styleId="{name.replace(" ", "")}"><w:name w:val="{name}"/></w:style>'
        for name in ("Title", "heading 2", "HTML Preformatted")
    )
    links = "".join(
        f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{kind}.xml"/>' for kind in parts
    )
    package = f'xmlns="{OPEN_XML}/package/2006/relationships"'
    return zipped(
        {
            "word/document.xml": f"<w:document {spaces}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": f"<Relationships {package}>{links}</Relationships>",
            **{f"word/{kind}.xml": f"<w:{kind} {spaces}>{xml}</w:{kind}>" for kind, xml in parts.items()},
        }
    )


def picture(*lines, turn=0):
    image = Image.new("L", (1700, 120 + 70 * len(lines)), "white")
    for place, line in enumerate(lines):
        ImageDraw.Draw(image).text((80, 60 + 70 * place), line, font=ImageFont.load_default(40))
    return image.rotate(turn, expand=True)


def saved(kind, image, *more):
    file = io.BytesIO()
    image.save(file, kind, **({"save_all": True, "append_images": more} if more else {}))
    return file.getvalue()


def word_paragraph(text, style=None):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}<w:r><w:t>{text}</w:t></w:r></w:p>"
