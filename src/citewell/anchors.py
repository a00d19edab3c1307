"""Places within a document, as the fragments that link to them: `#page=5`, `#slide=2`, `#sheet=Costs`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Literal, get_args
from urllib.parse import quote, unquote

from citewell.records import Anchor

Unit = Literal["page", "slide", "sheet"]


def anchor_to(unit: Unit, place: int | str) -> str:
    return f"#{unit}={quote(str(place), safe='')}"


def anchor_label(anchor: str) -> str:
    """The place that an anchor, or a URL that ends in one, names: "page 5". Empty if it names none.

    A sheet's name is the document's own text, so escape the label as you would a title.
    """
    unit, _, place = anchor.partition("#")[2].partition("=")
    is_place = unit in get_args(Unit) and (place.isdecimal() or (unit == "sheet" and place))
    return f"{unit} {unquote(place)}" if is_place else ""


def join_with_anchors(parts: Iterable[tuple[str, str]]) -> tuple[str, list[Anchor]]:
    """One text from pairs of an anchor and a part's text, and where each part starts in it."""
    texts: list[str] = []
    anchors, offset = [], 0
    for anchor, text in parts:
        if not text:
            continue
        if texts:
            # A sentence may go on from one page to the next.
            runs_on = text[0].islower() and (texts[-1][-1].isalpha() or texts[-1][-1] == ",")
            texts.append(" " if runs_on else "\n\n")
            offset += len(texts[-1])
        anchors.append(Anchor(offset=offset, suffix=anchor))
        texts.append(text)
        offset += len(text)
    return "".join(texts), anchors


def unread_sentences(unit: Unit, reasons: Mapping[int, str]) -> list[str]:
    """For `Page.unread`: "Pages 2, 5–9 were not read." and why, once for each reason."""
    by_reason = defaultdict(list)
    for number, reason in sorted(reasons.items()):
        by_reason[reason].append(number)
    return [
        f"{unit.title()}s {_ranges(numbers)} were not read. {reason}"
        if len(numbers) > 1
        else f"{unit.title()} {numbers[0]} was not read. {reason}"
        for reason, numbers in by_reason.items()
    ]


def _ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 4 else ", ".join(map(str, run)) for run in runs)
