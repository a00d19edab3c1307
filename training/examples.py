"""Makes the verifier's examples: python -m training.examples DATA_FOLDER EXAMPLES.jsonl"""

import argparse
import random
import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from citewell.claims.compare import Hypothesis, compare
from citewell.claims.evidence import Evidence, stems
from citewell.claims.split import inline_text
from training import edits
from training.example import ABSENT, REMARK, SUPPORTED, UNSUPPORTED, example
from training.invented import Inventor
from training.labelled import claims_of, hard_claims, part_of, read_answers, read_lines, write_lines

INVENTED = {"attributes": 18, "roles": 8, "commands": 3, "myths": 6, "gaps": 8}
INVENTED_BATCHES = 100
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


def in_some_context(hypothesis, rng):
    """A claim may come with no question, or all alone."""
    dice = rng.random()
    return Hypothesis(hypothesis.text, hypothesis.before * (dice > 0.2), hypothesis.question * (dice > 0.35))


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
    """A supported claim as a table's cell, and spoiled."""
    if rng.random() < 0.4 and (cell := edits.as_cell(hypothesis.text, rng)):
        yield example("form", in_some_context(replace(hypothesis, text=cell), rng), passages, SUPPORTED)
    if rng.random() < 0.4 and (rest := without_support(hypothesis, passages, rng)):
        yield example("withheld", in_some_context(hypothesis, rng), rest, ABSENT)
    wrong, rule = edits.spoiled(hypothesis.text, " ".join(one.text for one in passages), other, rng)
    if wrong:
        wrong = (rng.random() < 0.25 and edits.as_cell(wrong, rng)) or wrong
        yield example(rule, in_some_context(replace(hypothesis, text=wrong), rng), passages, UNSUPPORTED)


def from_answers(answers, strangers, rng):
    """The claims of all the answers on one source: as they are, spoiled, and against another source."""
    inventor = Inventor(rng, [], [])
    for claim in dict.fromkeys(claim for answer in answers for claim in claims_of(answer)):
        passages, labels = (
            list(map(evidence_of, claim.passages)),
            SUPPORTED if claim.supported else UNSUPPORTED,
        )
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
        yield example(claim.kind, in_some_context(hypothesis, rng), passages, labels)
        if claim.supported:
            yield from variants(hypothesis, passages, rng.choice(strangers)["answer"], rng)
        else:
            yield example(claim.kind, hypothesis, passages, labels)
            yield example(claim.kind, Hypothesis(hypothesis.text), passages, labels)
        unrelated = [evidence_of(rng.choice(strangers)["passages"][0])]
        if rng.random() < 0.15 and "source" not in hypothesis.text:
            # What the sentence goes on to say is judged, whatever it says of the sources first.
            told = inventor.wording(rng.choice(["gaps_then", "attributions"]), hypothesis.question, text)
            pair = rng.choice([(passages, labels), (unrelated, ABSENT)])
            yield example("attributed", replace(hypothesis, text=told), *pair)
        if rng.random() < 0.1:
            # Neither the question nor the sentence before is evidence.
            told = rng.choice(
                [replace(hypothesis, before=text), replace(hypothesis, question=f"Why? {text}")]
            )
            yield example("unrelated", told, unrelated, ABSENT)


def from_hard_claims(claims, strangers, rng):
    for claim in claims:
        passages = [evidence_of(claim.passages[0])]
        yield example(claim.kind, claim.hypothesis, passages, SUPPORTED if claim.supported else UNSUPPORTED)
        for _ in range(3 * claim.supported):
            yield from variants(claim.hypothesis, passages, rng.choice(strangers)["answer"], rng)


def copies(pages, rng):
    """A plain sentence of each page, against a piece of about the size of Citewell's chunks."""
    for page in pages:
        caption = page["title"][:100] + (f" ({page['date']})" if page.get("date") else "")
        chunk = Evidence(
            rng.choice(re.findall(r"(?s).{300,}?(?:\n\n|\Z)", page["body"][:12_000]) or [""]), caption
        )
        texts = [inline_text(sentence.text) for sentence in chunk.sentences]
        pairs = zip(texts, ["", *texts], strict=False)
        if plain := [pair for pair in pairs if re.fullmatch(r"[A-Z][^|{}]{30,260}\.", pair[0])]:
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
    yield partial(copies, rng.sample(pages + documents, 400))

    sentences = (text for page in pages for text in re.split(r"(?<=[a-z]\.)\s+", page["body"][:3000]))
    prose = [text for text in sentences if PLAIN_SENTENCE.fullmatch(text)]
    asked = [
        row["question"] for row in read_lines(data / "web/dev/questions.jsonl.gz") if row["language"] == "en"
    ]
    asked += [answer["question"] for answer in answers if answer["task"] == "qa"]
    for _ in range(INVENTED_BATCHES):
        yield partial(invent, INVENTED, rng.sample(prose, 60), rng.sample(asked, 10))
    yield partial(invent, {"near_copies": 500}, prose, asked)
    yield partial(gaps_among_claims, rng.sample(answers, 300), asked)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    numbered = enumerate(jobs(arguments.data, random.Random(0)))
    rows = [row for seed, job in numbered for row in job(random.Random(seed))]
    write_lines(arguments.out, rows)
    print(len(rows), Counter(row["kind"] for row in rows).most_common())


if __name__ == "__main__":
    main()
