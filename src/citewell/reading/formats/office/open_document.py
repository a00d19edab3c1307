"""OpenDocument files, edited so that anydoc gives what LibreOffice shows."""

from lxml import etree

from citewell import markdown
from citewell.reading.formats.office.archive import Archive, Element, attribute, element_like


def text_as_shown(body: bytes) -> bytes:
    archive = Archive(body)
    content = content_as_shown(archive)
    styles, main = archive.xml("styles.xml"), content.find("{*}body/{*}text")
    etree.strip_elements(styles, "{*}page-number", "{*}page-count", with_tail=False)
    for margin in ("header", "footer"):
        paragraphs = styles.findall(f".//{{*}}master-page/{{*}}{margin}//{{*}}p")
        if lines := dict.fromkeys(filter(None, map(_text, paragraphs))):
            main.append(element_like(paragraphs[0], "p", text=f"Page {margin}: {' · '.join(lines)}"))
    archive.write("content.xml", content)
    return archive.packed()


def content_as_shown(archive: Archive) -> Element:
    """With comments in paragraphs of their own, powers raised, and no hidden text or slide numbers."""
    content = archive.xml("content.xml")
    for note in reversed(list(content.iter("{*}annotation"))):
        if (paragraph := next(note.iterancestors("{*}p", "{*}h"), None)) is not None:
            said = " ".join(map(_text, note.iter("{*}p")))
            comment = markdown.comment(note.findtext("{*}creator", ""), said)
            paragraph.addnext(element_like(paragraph, "p", text=comment))
    etree.strip_elements(content, "{*}annotation", "{*}page-number", with_tail=False)
    looks = {attribute(look.getparent(), "name"): look for look in content.iter("{*}text-properties")}
    for span in list(content.iter("{*}span")):
        look = looks.get(attribute(span, "style-name"))
        position = attribute(look, "text-position", "0%").partition(" ")[0]
        if attribute(look, "display") == "none":
            span.clear(keep_tail=True)
        elif position != "0%":
            span.text = markdown.shifted(span.text or "", up=not position.startswith(("sub", "-")))
    return content


def _text(paragraph: Element) -> str:
    for gap in paragraph.iter("{*}s", "{*}tab", "{*}line-break"):
        gap.text = " "
    return " ".join("".join(paragraph.itertext()).split())
