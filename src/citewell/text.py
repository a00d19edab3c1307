"""Words, sentences, token counts and BM25, for any script."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, compress, count

import sentencex
import Stemmer

STOP_WORDS = frozenset(
    """a about above after again against all am an and any are as at be because been before being below
    between both but by can did do does doing down during each few for from further had has have having he her
    here hers herself him himself his how i if in into is it its itself just me more most my myself no nor not
    now of off on once only or other our ours ourselves out over own same she should so some such than that
    the their theirs them themselves then there these they this those through to too under until up very was
    we were what when where which while who whom why will with you your yours yourself
    yourselves""".split()  # noqa: SIM905
)
# Thai, kana, Han and Hangul: scripts whose words cannot be found by their spaces.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_WORD = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+[+#]{{0,2}})")
_CONTRACTION = re.compile(r"\w+n['’]t\b|(?<=\w)['’](?:s|d|m|ll|re|ve)\b", re.IGNORECASE)
_ACCENT = re.compile("[\u0300-\u036f]")
# British and American spellings are brought to one form, which need not be a word.
_SPELLINGS = [
    (re.compile(r"(?<=\w{3}[iy])z(?=e|ing|ation)"), "s"),
    (re.compile(r"(?<=\w{3})our(?=$|s$|ed|ing|ite|abl|al|hood|ful)"), "or"),
    (re.compile(r"(?<=^(?:lic|def|off)en)c"), "s"),
    (re.compile(r"(?<=\w\w[tb])re(?=s?$)"), "er"),
]
# sentencex takes time quadratic in the length of a text that is not ASCII, so it is given a window at a time.
_SENTENCE_WINDOW = 4000
_CACHED_WORD_CHARACTERS = 30
# Stop words that may be a name, with the marks that may follow them.
_LETTERS = frozenset(letter + mark for letter in "AIa" for mark in ["", *".,;:!?)", ").", "),"])


def token_weight(text: str) -> float:
    """Four characters make a token, and so does one character of an unspaced script."""
    unspaced = 0 if text.isascii() else sum(map(len, _UNSPACED_RUN.findall(text)))
    return unspaced + (len(text) - unspaced) / 4


def estimate_tokens(text: str) -> int:
    return math.ceil(token_weight(text))


def terms(text: str) -> list[str]:
    """The content words of a text, folded and stemmed. Unspaced scripts give pairs of characters.

    A stop word counts where it is a name: "WHO", "vitamin A", "World War I".

    >>> terms("The colours of vitamin A")
    ['color', 'vitamin', 'a']
    """
    words = (text.lower() if text.isupper() and text.count(" ") > 2 else text).split()
    is_cached = max(map(len, words), default=0) <= _CACHED_WORD_CHARACTERS
    by_word = list(map(_common_terms if is_cached else _terms_of_any_length, words))
    for place in compress(count(), map(_LETTERS.__contains__, words)):
        letter, ends = words[place][0], words[place][1:] or place + 1 == len(words)
        # An article never ends a phrase.
        if place and by_word[place - 1] and words[place - 1][-1].isalnum() and (letter != "a" or ends):
            by_word[place] = (letter.lower(),)
    return list(chain.from_iterable(by_word))


def _terms_of_any_length(word: str) -> tuple[str, ...]:
    return _common_terms(word) if len(word) <= _CACHED_WORD_CHARACTERS else _terms(word)


def _terms(text: str) -> tuple[str, ...]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    found: list[str] = []
    for run, written in _WORD.findall(_CONTRACTION.sub("", text)):
        word = written.casefold()
        if run:
            found.extend(run[start : start + 2] for start in range(max(len(run) - 1, 1)))
        elif word not in STOP_WORDS or (len(word) > 1 and written.isupper()):
            for spelling, common in _SPELLINGS:
                word = spelling.sub(common, word)
            # A stemmer is not thread-safe, and costs little to make.
            found.append(Stemmer.Stemmer("english", 0).stemWord(word))
    return tuple(found)


_common_terms = lru_cache(100_000)(_terms)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends, without the space around it."""
    spans = []
    offset = 0
    while window := text[offset : offset + _SENTENCE_WINDOW]:
        found = _spans_in(window)
        advance = len(window)
        if offset + advance < len(text) and len(found) > 1:
            advance = found.pop()[0]  # The window's end may have cut the last sentence.
        spans += [(offset + start, offset + end) for start, end in found]
        offset += advance
    return spans


def _spans_in(text: str) -> list[tuple[int, int]]:
    spans = []
    for boundary in sentencex.get_sentence_boundaries("en", text):
        sentence = boundary["text"]
        if stripped := sentence.strip():
            start = boundary["start_index"] + len(sentence) - len(sentence.lstrip())
            spans.append((start, start + len(stripped)))
    return spans


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def shorten(text: str, characters: int) -> str:
    """The text on one line, cut to a length."""
    line = " ".join(text[: characters * 4].split())
    return line if len(line) <= characters else line[: characters - 1].rstrip() + "…"


class WordIndex:
    """BM25 over texts or their counted terms. Building one only counts, as most serve a single question.

    >>> [score > 0 for score in WordIndex(["Neap tides are weak.", "The moon"]).scores("tide")]
    [True, False]
    """

    def __init__(self, texts: Sequence[str | Counter[str]], *, length_penalty: float = 0.75) -> None:
        self.counts = [Counter(terms(text)) if isinstance(text, str) else text for text in texts]
        lengths = [counts.total() for counts in self.counts]
        usual = max(sum(lengths), 1) / max(len(lengths), 1)
        self._damping = [1.2 * (1 - length_penalty * (1 - length / usual)) for length in lengths]

    def scores(self, query: str) -> list[float]:
        scores = [0.0] * len(self.counts)
        for term in dict.fromkeys(terms(query)):
            postings = self.postings(term)
            idf = self._idf(len(postings))
            for place in postings:
                times = self.counts[place][term]
                scores[place] += idf * times / (times + self._damping[place])
        return scores

    def idf(self, term: str) -> float:
        """The term's inverse document frequency."""
        return self._idf(len(self.postings(term)))

    def postings(self, term: str) -> list[int]:
        """The places of the texts that hold a term."""
        return [place for place, counts in enumerate(self.counts) if term in counts]

    def _idf(self, postings: int) -> float:
        return math.log(1 + (len(self.counts) - postings + 0.5) / (postings + 0.5))
