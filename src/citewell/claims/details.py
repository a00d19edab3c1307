"""The numbers, dates and names of a claim that a source lacks."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from citewell.text import terms

MONTHS = str.split("January February March April May June July August September October November December")
_COUNTING = str.split(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_ORDINALS = str.split("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth")
_TENS = str.split("twenty thirty forty fifty sixty seventy eighty ninety")
NUMBER_WORDS = (
    {word: value for value, word in enumerate(_COUNTING)}
    | {word: value for value, word in enumerate(_ORDINALS, 1)}
    | {word: 10 * value for value, word in enumerate(_TENS, 2)}
    | {word: value for value, word in enumerate("一二三四五六七八九十", 1)}
    | {"dozen": 12, "twice": 2, "both": 2, "两": 2}
)
# Powers of ten. A single letter may be a unit instead, as in "5m", so that number has both readings.
SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12, "bn": 9, "mn": 6}
SCALES |= {
    "千": 3,
    "万": 4,
    "萬": 4,
    "百万": 6,
    "千万": 7,
    "亿": 8,
    "億": 8,
    "万亿": 12,
    "k": 3,
    "m": 6,
    "b": 9,
}
_NUMBER = re.compile(
    r"(?P<hedge>(?:\b(?:about|around|roughly|nearly|almost|approximately|over|than|some) |[~约近])[$€£]?)?"
    rf"(?P<figure>\d+(?:[.,]\d+|[ \xa0\u202f]\d{{3}}\b)*"
    rf"|\b(?:{'|'.join(_TENS)})-(?:{'|'.join(_COUNTING[1:10])})\b|\b(?:{'|'.join(_COUNTING[2:] + _TENS)})\b)"
    rf"(?:[ -]?(?P<scale>{'|'.join(sorted(SCALES, key=len, reverse=True))})(?![a-z]))?",
    re.IGNORECASE,
)
# 1,234.5 and 1.234,5
_NOTATIONS = [
    (re.compile(r"(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d+)?"), str.maketrans("", "", ",")),
    (re.compile(r"(?:\d{1,3}(?:\.\d{3})+|\d+)(?:,\d+)?"), str.maketrans(",", ".", ".")),
]
_ISO_MONTH = re.compile(r"\d{4}[-年] ?(0?[1-9]|1[0-2])[-月]")
_SHORT_YEAR_RANGE = re.compile(r"\b(\d\d)\d\d[-–/](\d\d)\b(?!-)")
_WORD = re.compile(r"[A-Za-z]+|[一二三四五六七八九十两]")
_CAPITALIZED = r"(?<![\w'’])[A-ZÀ-Þ][A-Za-zÀ-ɏ\d]+"
_NAME = re.compile(rf"{_CAPITALIZED}(?:[ -]{_CAPITALIZED})*")
_IN_A_NAME = re.compile(r"(?<=[A-Za-z])")
# A bullet's label or a column's name, whose words are the writer's own.
_LABEL = re.compile(r"(?:^|; )(?:[^\s:;]+ ){0,4}[^\s:;]+: |[:;] ")
_MOST_ROUNDING = Decimal("0.1")
_MOST_DIGITS = 25

Value = Decimal | str


class Details:
    """The numbers and words of a source, read once for all the claims that are held against it."""

    def __init__(self, text: str) -> None:
        self.values = set(_values_in(text))
        months = " ".join(MONTHS[number - 1] for number in _months_in(text))
        words = set(terms(f"{text.replace('.', '')} {text} {months}"))
        self.words = words | {word.removesuffix("s") for word in words} | {f"{word}s" for word in words}
        self.initials = "".join(word[0] for word in _WORD.findall(text) if word[0].isupper())


def missing_numbers(claim: str, sources: Sequence[Details]) -> list[str]:
    """A number is found in any notation, and so is its rounding after "about" or before "million"."""
    missing = [
        claim[number.start("figure") : number.end()]
        for number in _NUMBER.finditer(claim)
        if not _IN_A_NAME.match(claim, number.start("figure"))
        and not any(
            _is_among(value, source.values, rounded=any(number.group("hedge", "scale")))
            for value in _read(number)
            for source in sources
        )
    ]
    return list(dict.fromkeys(missing))


def missing_names(claim: str, sources: Sequence[Details]) -> list[str]:
    """Capitalized words, months among them. Any spelling out of an abbreviation counts."""

    def is_known(word: str) -> bool:
        return any(word in source.words for source in sources)

    missing = []
    for clause in _LABEL.split(claim):
        for name in _NAME.finditer(clause):
            words = re.split("[ -]", name[0])
            # A first word has a capital whatever it is.
            if not clause[: name.start()].strip("\"“'( ") and words[0].istitle():
                del words[0]
            is_spelt_out = len(words) > 1 and is_known("".join(word[0] for word in words).lower())
            is_short_form = name[0].isupper() and any(name[0] in source.initials for source in sources)
            if not (is_spelt_out or is_short_form or all(map(is_known, terms(" ".join(words))))):
                missing.append(name[0] if terms(name[0]) != terms(" ".join(words)) else " ".join(words))
    return list(dict.fromkeys(missing))


def without_labels(claim: str) -> str:
    return _LABEL.sub(" ", claim)


def _months_in(text: str) -> set[int]:
    words = set(_WORD.findall(text))
    named = {number for number, month in enumerate(MONTHS, 1) if {month, month[:3], month[:4]} & words}
    return named | set(map(int, _ISO_MONTH.findall(text)))


def _values_in(text: str) -> Iterator[Value]:
    for number in _NUMBER.finditer(text):
        yield from _read(number)
        yield from _unscaled(number["figure"])
        # "In 2019 300 came" and "pages 3,4" are two numbers each.
        yield from (
            Decimal(part) for part in re.split(r"\s|,(?!\d{3})", number["figure"]) if part.isdecimal()
        )
    yield from (Decimal(NUMBER_WORDS[word]) for word in _WORD.findall(text.lower()) if word in NUMBER_WORDS)
    yield from map(Decimal, _months_in(text))
    yield from (Decimal(century + year) for century, year in _SHORT_YEAR_RANGE.findall(text))


def _read(number: re.Match[str]) -> list[Value]:
    values, scale = _unscaled(number["figure"]), (number["scale"] or "").lower()
    scaled = [value.scaleb(SCALES.get(scale, 0)) if isinstance(value, Decimal) else value for value in values]
    return scaled + values if scale in ("k", "m", "b") else scaled


def _unscaled(figure: str) -> list[Value]:
    if not figure[0].isdecimal():
        return [Decimal(sum(NUMBER_WORDS.get(word, 0) for word in figure.lower().split("-")))]
    figure = "".join(figure.split())
    fits = [table for form, table in _NOTATIONS if len(figure) <= _MOST_DIGITS and form.fullmatch(figure)]
    return [Decimal(figure.translate(table)) for table in fits] or [figure]


def _is_among(value: Value, known: set[Value], *, rounded: bool) -> bool:
    if value in known or not rounded or isinstance(value, str):
        return value in known
    last_digit = Decimal(10) ** int(value.normalize().as_tuple().exponent)
    slack = min(last_digit, value * _MOST_ROUNDING)
    return any(isinstance(other, Decimal) and abs(other - value) < slack for other in known)
