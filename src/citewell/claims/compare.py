"""All that can be told about a claim and its evidence without a model, and what the model then reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from citewell.claims.details import missing_names, missing_numbers, without_labels
from citewell.claims.evidence import Evidence, Sentence, covering_sentences, excerpt, stems, with_context
from citewell.text import estimate_tokens, shorten

# The model's time grows faster than its input, and a short claim needs few sentences.
_LEAST_TOKENS, _TOKENS_A_TOKEN, _MOST_TOKENS = 70, 2.5, 200
_QUESTION_CHARACTERS, _BEFORE_CHARACTERS = 100, 90


@dataclass(frozen=True)
class Hypothesis:
    """What is to be judged, with what its reader has in mind. Neither of those two is evidence."""

    text: str
    before: str = ""
    question: str = ""

    @property
    def in_context(self) -> str:
        """The form that the adapter was trained on."""
        question = self.question and f"Question: {shorten(self.question, _QUESTION_CHARACTERS)} "
        before = self.before and f"Earlier: {shorten(self.before, _BEFORE_CHARACTERS)} "
        return f"{question}{before}Claim: {self.text}"


@dataclass(frozen=True)
class Comparison:
    hypothesis: Hypothesis
    passages: Sequence[Evidence]
    # The sentences that share words with the claim, the best first, and all that the model reads.
    covering: list[Sentence]
    sentences: list[Sentence]
    # The share of the claim's content words that the evidence has.
    coverage: float
    # How many of them it lacks, apart from those of a label or a column's name.
    new_words: int
    # Those of the claim that the evidence lacks.
    numbers: list[str]
    names: list[str]

    @property
    def missing(self) -> list[str]:
        return self.numbers + self.names

    @property
    def premise(self) -> str:
        return excerpt(self.sentences)

    @property
    def quote(self) -> Sentence | None:
        """A question or a heading may share every word with the claim, and still says nothing."""
        wanted = stems(self.hypothesis.text)
        statements = [
            sentence for sentence in self.sentences if sentence.is_statement and sentence.stems & wanted
        ]
        return max(statements, key=lambda sentence: len(sentence.stems & wanted), default=None)

    @property
    def needed(self) -> list[Evidence]:
        """The passages that the claim rests on: the best, and each that adds a number or several words."""
        lacking = stems(self.hypothesis.text)
        needed: list[Evidence] = []
        for passage in (sentence.evidence for sentence in self.covering or self.sentences[:1]):
            added = lacking & passage.stems
            if not needed or len(added) > 1 or any(map(str.isdigit, added)):
                needed.append(passage)
                lacking -= added
        return needed


def compare(hypothesis: Hypothesis, passages: Sequence[Evidence], room: int = 0) -> Comparison:
    """`room` is the size of the excerpt in tokens, which by default follows the claim's."""
    claim = hypothesis.text
    wanted = stems(claim)
    room = room or min(round(_LEAST_TOKENS + _TOKENS_A_TOKEN * estimate_tokens(claim)), _MOST_TOKENS)
    covering = covering_sentences(wanted, stems(hypothesis.before), passages, room)
    found = frozenset().union(*(wanted & passage.stems for passage in passages))
    known = [passage.details for passage in passages]
    return Comparison(
        hypothesis,
        passages,
        covering,
        with_context(covering, wanted, passages, room),
        coverage=len(found) / max(len(wanted), 1),
        new_words=len(stems(without_labels(claim)) - found),
        numbers=missing_numbers(claim, known),
        names=missing_names(claim, known),
    )
