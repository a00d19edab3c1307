"""An answer as HTML, with its citations and doubts, and the card that each of them opens."""

from dataclasses import dataclass
from itertools import groupby, islice

from markupsafe import Markup

from citewell.answer.citations import citation_url
from citewell.ask_page.prose import Prose, Span, places_of
from citewell.ask_page.threads import ThreadTurn
from citewell.records import Chunk, Claim, Source
from citewell.urls import is_local, parse_web_url

# Both are listed and explained. Only the first is underlined, so that a line stays worth reading.
_DOUBTED = ("unsupported", "uncertain")


@dataclass(frozen=True)
class Card:
    """What backs one citation, or fails to back one claim."""

    id: str
    source: Source | None
    # The one that holds the quote comes first.
    chunks: list[Chunk]
    claim: Claim | None
    href: str

    @property
    def doubt(self) -> Claim | None:
        return self.claim if self.claim and self.claim.status in _DOUBTED else None

    @property
    def passages(self) -> list[Markup]:
        passages = [Prose(chunk.text) for chunk in self.chunks]
        for chunk, passage in zip(self.chunks, passages, strict=True):
            passage.mark(quote_in(chunk, self.claim))
        return [passage.html() for passage in passages]


def quote_in(chunk: Chunk, claim: Claim | None) -> str:
    return claim.quote if claim and claim.quote_chunk_id == chunk.chunk_id else ""


def link_to(turn: ThreadTurn, chunk: Chunk, claim: Claim | None = None) -> str:
    """A web page opens at the sentence, and a document in the panel."""
    if is_local(chunk.url):
        number = f"?claim={turn.answer.claims.index(claim)}" if claim else ""
        return f"{turn.path}/documents/{chunk.chunk_id}{number}"
    return citation_url(chunk, quote_in(chunk, claim)) if parse_web_url(chunk.url) else ""


class CitedAnswer:
    """`markdown` is the turn's answer, or the end of it while that is being written."""

    def __init__(self, turn: ThreadTurn, markdown: str) -> None:
        self._turn = turn
        self._chunks = {chunk.chunk_id: chunk for chunk in turn.answer.chunks}
        self._sources = {source.source_id: source for source in turn.answer.sources}
        self.prose = Prose(markdown, is_answer=True)
        self.cards: dict[str, Card] = {}
        self.doubts: list[Card] = []
        placed = self._placed_claims()
        for place, token in self.prose.citations():
            claim = next((claim for claim, span in placed if span and self._reaches(span, place)), None)
            token.meta["html"] = self._citation(token.meta["chunk_ids"], claim) or token.meta["html"]
        for claim, span in placed:
            if claim.status in _DOUBTED:
                self._doubt(claim, span)

    def _placed_claims(self) -> list[tuple[Claim, Span | None]]:
        answer, written, shown = self._turn.answer, 0, 0
        placed: list[tuple[Claim, Span | None]] = []
        for claim in answer.claims:
            words = Prose(answer.answer[claim.start : claim.end], is_answer=True).text
            # A heading since the last claim may have the same words.
            repeats = sum(1 for _ in places_of(words, answer.answer[written : claim.start]))
            span = next(islice(places_of(words, self.prose.text, shown), repeats, None), None)
            placed.append((claim, span))
            if span:
                written, shown = claim.end, span[1]
        return placed

    def _reaches(self, span: Span, place: int) -> bool:
        """Whether a citation lies within a claim's words, or follows them with no other word between."""
        return span[0] < place and not any(map(str.isalnum, self.prose.text[span[1] : place]))

    def _citation(self, chunk_ids: list[str], claim: Claim | None) -> Markup:
        """One number for each source, however many of its passages are cited."""
        if not all(chunk_id in self._chunks for chunk_id in chunk_ids):
            return Markup()
        claim = claim if claim and set(chunk_ids) & set(claim.chunk_ids) else None
        chunks = sorted((self._chunks[id_] for id_ in dict.fromkeys(chunk_ids)), key=lambda c: c.source_id)
        cards = [self._card(list(group), claim) for _, group in groupby(chunks, lambda c: c.source_id)]
        return Markup().join(map(_chip, cards))

    def _doubt(self, claim: Claim, span: Span | None) -> None:
        nearest = [claim.quote_chunk_id] if claim.quote_chunk_id else claim.chunk_ids[:1]
        card = self._card([self._chunks[id_] for id_ in nearest if id_ in self._chunks], claim)
        self.doubts.append(card)
        if span and claim.status == "unsupported":
            self.prose.wrap(span, f'<span class="doubt unsupported" data-card="{card.id}">', "</span>")

    def _card(self, chunks: list[Chunk], claim: Claim | None) -> Card:
        turn = self._turn
        chunks = sorted(chunks, key=lambda chunk: not quote_in(chunk, claim))
        number = turn.answer.claims.index(claim) if claim else ""
        card_id = "-".join(["card", turn.question.id.hex[:12], str(number), *(c.chunk_id for c in chunks)])
        source = self._sources.get(chunks[0].source_id) if chunks else None
        card = Card(card_id, source, chunks, claim, link_to(turn, chunks[0], claim) if chunks else "")
        return self.cards.setdefault(card_id, card)


def _chip(card: Card) -> Markup:
    chunk = card.chunks[0]
    return Markup(
        '<a class="cite {kind}" href="{href}" target="_blank" data-card="{id}" aria-describedby="{id}" '
        'aria-label="[{number}] {title}">[{number}]</a>'
    ).format(
        kind="unsupported" if card.doubt and card.doubt.status == "unsupported" else "",
        href=card.href,
        id=card.id,
        number=chunk.source_id,
        title=chunk.title,
    )
