"""Makes the verifier's examples: python -m training.examples DATA_FOLDER EXAMPLES.jsonl"""

import argparse
import random
import re
from collections import Counter, defaultdict
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, partial
from pathlib import Path

from citewell.claims.compare import Hypothesis, compare
from citewell.claims.evidence import Evidence, stems
from citewell.claims.split import inline_text
from training import corpus, edits
from training.example import changed_spans, example, in_some_context
from training.invented import Inventor
from training.labelled import claims_of, hard_claims, part_of, read_answers
from training.rows import ABSENT, REMARK, SUPPORTED, UNSUPPORTED, read_lines, write_lines

INVENTED = {
    "attributes": 18,
    "roles": 8,
    "commands": 3,
    "myths": 6,
    "gaps": 8,
    "near_copies": 7,
    "equivalents": 4,
}
INVENTED_BATCHES = 250
# The answers' prompt numbered its passages, and Citewell's does not.
PASSAGE_REFERENCE = re.compile(r" ?\((?:[^()]{0,20})passages? \d[^()]*\)", re.IGNORECASE)
PASSAGE = re.compile(r"\b(?:the )?passages? \d(?:(?:,| and|, and) \d)*", re.IGNORECASE)
GAP = re.compile(
    r"^(?:\w+, )?(?:the |none of the )(?:\w+ )?passages? (?:\w+ )?(?:do|does)(?: not|n't)|\bunable to answer"
    r"|^(?:let me know|I hope|please let me know)|^I (?:do not|don't) (?:know|have)|^I'm sorry",
    re.IGNORECASE,
)
PLAIN_SENTENCE = re.compile(r"(?!It|He|She|Th[ei][ys])[A-Z][\w ,'-]{22,110}\.")

evidence_of = cache(Evidence)


def without_support(hypothesis, passages, rng):
    """The passages less the sentences that a part of the claim rests on, or None if others say as much."""
    wanted, covering = stems(hypothesis.text), compare(hypothesis, passages).covering
    if not covering:
        return None
    gone = rng.choice(covering[:2])
    own = (gone.stems & wanted).difference(*(one.stems for one in covering if one is not gone))
    kept = [[one for one in passage.sentences if len(one.stems & own) < 2] for passage in passages]
    lost = own.difference(*(one.stems for sentences in kept for one in sentences))
    if len(lost) < 3:
        return None
    return [Evidence("\n".join(one.text for one in sentences)) for sentences in kept]


def variants(hypothesis, passages, other, rng):
    """A supported claim as a table's cell, without its support, and spoiled."""

    def variant(kind, text, passages, *labels):
        told = in_some_context(replace(hypothesis, text=text), rng)
        return example(kind, told, passages, *labels, long=rng.random() < 0.2)

    if rng.random() < 0.4 and (cell := edits.as_cell(hypothesis.text, rng)):
        yield variant("form", cell, passages, SUPPORTED)
    if rng.random() < 0.6 and (rest := without_support(hypothesis, passages, rng)):
        yield variant("withheld", hypothesis.text, rest, ABSENT)
    right = (rng.random() < 0.25 and edits.as_cell(hypothesis.text, rng)) or hypothesis.text
    wrong, rule = edits.spoiled(right, " ".join(one.text for one in passages), other, rng)
    if wrong:
        yield variant(rule, wrong, passages, UNSUPPORTED, changed_spans(right, wrong))


def short_and_long(kind, hypothesis, passages, labels, wrong, rng):
    """The claim against each of the two excerpts that it may meet."""
    for long in (False, True):
        yield example(kind, in_some_context(hypothesis, rng), passages, labels, wrong, long)


def marked_spans(text, marked):
    found = [SequenceMatcher(None, text, words, autojunk=False).find_longest_match() for words in marked]
    return [(match.a, match.a + match.size) for match in found]


def from_answers(answers, strangers, rng):
    """The claims of all the answers on one source: as they are, spoiled, and against another source."""
    inventor = Inventor(rng, [], [])
    for claim in dict.fromkeys(claim for answer in answers for claim in claims_of(answer)):
        passages = list(map(evidence_of, claim.passages))
        labels = SUPPORTED if claim.supported else UNSUPPORTED
        text = PASSAGE.sub("the source", PASSAGE_REFERENCE.sub("", claim.hypothesis.text))
        hypothesis = replace(claim.hypothesis, text=text.replace("passage", "source"))
        if GAP.search(text) and not re.search(r"\b(?:but|only|though)\b|;", text):
            yield example("gaps", hypothesis, passages, REMARK)
        if GAP.search(text) or len(text) < 10 or claim.supported is None:
            continue
        if rng.random() < 0.1:
            # An error in the sentence before is no fault of this one.
            wrong, _ = edits.spoiled(hypothesis.before, claim.passages[0], "", rng)
            hypothesis = replace(hypothesis, before=wrong or hypothesis.before)
        spans = marked_spans(hypothesis.text, claim.marked)
        yield from short_and_long(claim.kind, hypothesis, passages, labels, spans, rng)
        if claim.supported:
            yield from variants(hypothesis, passages, rng.choice(strangers)["answer"], rng)
        unrelated = [evidence_of(rng.choice(strangers)["passages"][0])]
        if rng.random() < 0.15 and "source" not in hypothesis.text:
            # What the sentence goes on to say is judged, whatever it says of the sources first.
            told = inventor.wording(rng.choice(["gaps_then", "attributions"]), hypothesis.question, text)
            pair = rng.choice([(passages, labels), (unrelated, ABSENT)])
            yield example("attributed", replace(hypothesis, text=told), *pair)
        if rng.random() < 0.2 and "source" not in hypothesis.text:
            # Neither the question nor the sentence before is evidence, and a stray claim is no remark.
            contexts = [replace(hypothesis, before=text), replace(hypothesis, question=f"Why? {text}")]
            stray = Hypothesis(text, question=rng.choice(strangers)["question"])
            yield example("unrelated", rng.choice([*contexts, stray, stray]), unrelated, ABSENT)


def from_hard_claims(claims, strangers, rng):
    for claim in claims:
        passages, labels = [evidence_of(claim.passages[0])], SUPPORTED if claim.supported else UNSUPPORTED
        yield from short_and_long(claim.kind, claim.hypothesis, passages, labels, None, rng)
        for _ in range(3 * claim.supported):
            yield from variants(claim.hypothesis, passages, rng.choice(strangers)["answer"], rng)


def from_corpus(genre, passages, claims, rng):
    kind = "foreign" if genre == corpus.FOREIGN else "corpus"
    for hypothesis, labels, wrong_versions in claims:
        yield from short_and_long(kind, hypothesis, passages, labels, None, rng)
        for wrong, span in wrong_versions:
            yield from short_and_long(f"{kind}_wrong", wrong, passages, UNSUPPORTED, [span], rng)
        if kind == "corpus" and labels == SUPPORTED:
            yield from variants(hypothesis, passages, "", rng)


def copies(pages, rng):
    """A plain sentence of each page, against a piece of about the size of Citewell's chunks."""
    for page in pages:
        caption = page["title"][:100] + (f" ({page['date']})" if page.get("date") else "")
        pieces = re.findall(r"(?s).{700,1500}?(?:\n|\Z)", page["body"][:9000])
        chunk = Evidence("".join(pieces[-1:]), caption)
        texts = [inline_text(sentence.text) for sentence in chunk.sentences]
        pairs = zip(texts, ["", *texts], strict=False)
        if plain := [pair for pair in pairs if re.fullmatch(r"[A-Z][^|{}]{30,300}\.", pair[0])]:
            yield example("copy", in_some_context(Hypothesis(*rng.choice(plain)), rng), [chunk], SUPPORTED)


def gaps_among_claims(answers, questions, rng):
    """A remark on the sources that follows a claim which they support."""
    inventor = Inventor(rng, [], [])
    for answer in answers:
        if claims := [claim for claim in claims_of(answer) if claim.supported]:
            claim, remark = rng.choice(claims), inventor.wording("gaps", rng.choice(questions))
            hypothesis = Hypothesis(remark, claim.hypothesis.text, rng.choice(["", answer["question"]]))
            yield example("gaps_among_claims", hypothesis, [evidence_of(rng.choice(claim.passages))], REMARK)


def invent(counts, prose, questions, rng):
    inventor = Inventor(rng, prose, questions)
    return [getattr(inventor, kind)() for kind, count in counts.items() for _ in range(count)]


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def jobs(data, rng):
    """Each is a function that takes a random generator and gives examples."""
    answers = [answer for answer in read_answers(data) if part_of(answer["group"]) == "train"]
    for own in grouped(answers, lambda answer: answer["group"]):
        yield partial(from_answers, own, rng.sample(answers, 60))
    hard = [claim for claim in hard_claims(data) if part_of(claim.group) == "train"]
    yield partial(from_hard_claims, hard, answers)
    for genre, passages, claims in corpus.documents():
        if not corpus.is_held_out(passages):
            yield partial(from_corpus, genre, passages, claims)

    # The benchmark's model-written claims rest on some of these pages, which are therefore left out.
    titles = "\n".join(title for row in read_lines(data / "answers/written.jsonl") for title in row["titles"])
    pages = [
        page
        for page in read_lines(data / "web/dev/pages.jsonl.gz")
        if page["language"] == "en" and page["format"] != "html" and page["title"] not in titles
    ]
    documents = [
        {"title": "", "body": row["text"]} for row in read_lines(data / "conversations/documents.jsonl.gz")
    ]
    yield partial(copies, rng.sample(pages + documents, 800))

    sentences = (text for page in pages for text in re.split(r"(?<=[a-z]\.)\s+", page["body"][:3000]))
    prose = [text for text in sentences if PLAIN_SENTENCE.fullmatch(text)]
    questions = read_lines(data / "web/dev/questions.jsonl.gz")
    asked = [row["question"] for row in questions if row["language"] == "en"]
    asked += [answer["question"] for answer in answers if answer["task"] == "qa"]
    for _ in range(INVENTED_BATCHES):
        yield partial(invent, INVENTED, rng.sample(prose, 60), rng.sample(asked, 10))
    yield partial(gaps_among_claims, rng.sample(answers, 600), asked)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    numbered = enumerate(jobs(arguments.data, random.Random(0)))
    made = (row for seed, job in numbered for row in job(random.Random(seed)))
    rows = list({(row["premise"], row["hypothesis"]): row for row in made}.values())
    write_lines(arguments.out, rows)
    print(len(rows), Counter(row["kind"] for row in rows).most_common())


if __name__ == "__main__":
    main()
