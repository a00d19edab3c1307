"""Whether a claim and its source are plain English, which decides the model that reads them.

The other model is a large download, so text is English until its own words show otherwise.
"""

import re
import threading

from citewell.claims.compare import Comparison
from citewell.text import STOP_WORDS, UNSPACED

# Names, and the parts of addresses and code, belong to no language.
_WORD = re.compile(
    rf"[{UNSPACED}]{{2,}}|(?<![^\s(\"“„«'’])[^\s\d!-@\[-`{{-~]{{2,}}(?![^\s,.;:!?)\"”»]|[.:]\S)"
)
_SAMPLE_CHARACTERS = 800
# How much likelier another language must be than English, as a logarithm.
_CLAIM_MARGIN, _SOURCE_MARGIN = 15, 40
_IDENTIFYING = threading.Lock()


def is_english(comparison: Comparison) -> bool:
    source, hypothesis = _words(comparison.premise), comparison.hypothesis
    claim = _words(f"{hypothesis.text} {hypothesis.before}")
    # A foreign term that the claim takes from an English source does not make it foreign.
    own = [word for word in dict.fromkeys(claim) if word not in source or word in STOP_WORDS]
    return not (_is_foreign(source, _SOURCE_MARGIN) or _is_foreign(own, _CLAIM_MARGIN))


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text[:_SAMPLE_CHARACTERS]) if word == word.lower()]


def _is_foreign(words: list[str], margin: float) -> bool:
    common = [word for word in words if word in STOP_WORDS]
    has_few_words = len(words) - len(common) < 2 and "".join(words).isascii()
    if has_few_words or (len(set(common)) > 2 and len(common) > len(words) / 5):
        return False
    import py3langid

    # The first call loads its model, for a second. Other threads would each load one meanwhile.
    with _IDENTIFYING:
        likelihoods = dict(py3langid.rank(f" {' '.join(words)} "))
    return bool(max(likelihoods.values()) - likelihoods["en"] > margin)
