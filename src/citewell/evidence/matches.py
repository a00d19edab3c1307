"""Which passages the folder's index matched."""

from citewell.records import Passage, Run

# So much of a passage's middle tells it from others.
_SAMPLE_CHARACTERS = 40


def matches_of(run: Run) -> dict[str, dict[int, float]]:
    """By URL and position."""
    return {result.url: result.matches for result in run.results if result.matches}


def moved(matches: dict[int, float], indexed: list[Passage], recut: list[Passage]) -> dict[int, float]:
    """The matches of a page that is cut in another way than the index cuts it."""
    matched = [(_line(each), matches[each.position]) for each in indexed if each.position in matches]
    found = {}
    for passage in recut:
        own = _line(passage)
        if scores := [score for text, score in matched if _middle(own) in text or _middle(text) in own]:
            found[passage.position] = max(scores)
    return found


def _line(passage: Passage) -> str:
    return " ".join(passage.text.split())


def _middle(text: str) -> str:
    return text[max(len(text) - _SAMPLE_CHARACTERS, 0) // 2 :][:_SAMPLE_CHARACTERS]
