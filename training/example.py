"""One training example, in the very form in which Citewell shows a claim to its model."""

import re
from difflib import SequenceMatcher

from citewell.claims.compare import Hypothesis, compare
from citewell.claims.judge import LONG_EXCERPT_TOKENS
from training.rows import SUPPORTED


def example(kind, hypothesis, passages, labels, wrong=None, long=False):
    """`wrong` has the spans of the claim that are unsupported, where they are known."""
    return {
        "kind": kind,
        "premise": compare(hypothesis, passages, LONG_EXCERPT_TOKENS * long).premise,
        "hypothesis": hypothesis.in_context,
        "claim_length": len(hypothesis.text),
        "labels": labels,
        "wrong": [] if labels == SUPPORTED else wrong or None,
    }


def in_some_context(hypothesis, rng):
    """A claim may come with no question, or all alone."""
    dice = rng.random()
    return Hypothesis(hypothesis.text, hypothesis.before * (dice > 0.2), hypothesis.question * (dice > 0.35))


def changed_spans(right, wrong):
    """Where `wrong` differs from `right`. For words that it drops, that is the next word."""
    words = list(re.finditer(r"\S+", wrong))
    changes = SequenceMatcher(None, right.split(), wrong.split(), autojunk=False).get_opcodes()
    return [
        (words[min(first, len(words) - 1)].start(), words[min(max(last - 1, first), len(words) - 1)].end())
        for change, _, _, first, last in changes
        if change != "equal"
    ]
