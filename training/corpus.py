"""Reads the model-written passages and claims in corpus/. docs/training.md describes their format."""

import re
from dataclasses import replace
from pathlib import Path

from citewell.claims.compare import Hypothesis
from citewell.claims.evidence import Evidence
from training.labelled import Labelled, part_of
from training.rows import REMARK, SUPPORTED, UNSUPPORTED

FOLDER = Path(__file__).with_name("corpus")
# The file of the claims in other languages than English.
FOREIGN = "languages"
CHOICE = re.compile(r"\{([^{}|]*)\|([^{}|]*)\}")
SIGNS = {"+": SUPPORTED, "-": UNSUPPORTED, "~": REMARK}


def documents():
    """Each as its genre, its passages and its claims."""
    for path in sorted(FOLDER.glob("*.txt")):
        for text in re.split(r"(?m)^=== ?", path.read_text(encoding="utf-8"))[1:]:
            sources, answers = text.split("\n>>>\n")
            question, *parts = re.split(r"\n---(?: |(?=\n))", sources)
            passages = [Evidence(body, title) for title, _, body in (part.partition("\n") for part in parts)]
            yield path.stem, passages, list(claims(answers, question.strip()))


def is_held_out(passages):
    return part_of(passages[0].text) == "validation"


def held_out_claims():
    """An eighth of the documents trains nothing, and helps to set the score's weights."""
    for genre, passages, lines in documents():
        texts = tuple(f"{passage.caption}\n\n{passage.text}".strip() for passage in passages)
        for hypothesis, labels, versions in lines if is_held_out(passages) else ():
            if labels != REMARK:
                yield Labelled(genre, texts[0], hypothesis, texts, labels == SUPPORTED)
            yield from (Labelled(genre, texts[0], wrong, texts, False) for wrong, _ in versions)


def claims(answers, question):
    """Each as its hypothesis, its labels, and its wrong versions with the span that is wrong."""
    before = ""
    for line in answers.splitlines():
        text = line[2:].strip()
        hypothesis = Hypothesis(CHOICE.sub(r"\1", text), before, question)
        if line:
            versions = [(replace(hypothesis, text=wrong), span) for wrong, span in wrong_versions(text)]
            yield hypothesis, SIGNS[line[0]], versions
        before = hypothesis.text


def wrong_versions(text):
    for choice in CHOICE.finditer(text):
        head, tail = (CHOICE.sub(r"\1", part) for part in (text[: choice.start()], text[choice.end() :]))
        # What is dropped leaves no words of its own, so the next few letters stand for it.
        yield head + choice[2] + tail, (len(head), len(head) + (len(choice[2]) or 6))
