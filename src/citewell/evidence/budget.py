"""How many tokens of page text the writer gets."""

from collections.abc import Iterable, Sequence

from citewell.records import Passage, Run
from citewell.stage import Context
from citewell.text import estimate_tokens

# For one fact that a passage plainly states, and for a question with many points.
FACT_TOKENS, OPEN_TOKENS = 800, 3950
# The lines that name sources and chunks in the prompt may add this share to the budget.
LABEL_SHARE = 0.5

# The rest of the window is for the answer, and for text whose tokens are shorter than we reckon.
_PROMPT_SHARE = 0.65
_RULES_TOKENS = 300
_FEWEST_TOKENS = 200
_WITHOUT_A_MODEL = 10_000
_SOURCE_LABEL_TOKENS, _CHUNK_LABEL_TOKENS = 10, 4


def label_tokens(passage: Passage) -> int:
    """The tokens of the id and the heading above a chunk in the prompt."""
    return _CHUNK_LABEL_TOKENS + estimate_tokens("".join(passage.heading_path[-1:]))


def source_tokens(passage: Passage) -> int:
    """The tokens of the lines that name its source, which stand once for all of that source's chunks."""
    return _SOURCE_LABEL_TOKENS + estimate_tokens(passage.title + passage.url)


def prompt_tokens(passages: Iterable[Passage]) -> int:
    """The tokens of passages in the prompt, with their labels."""
    return sum(estimate_tokens(each.note or each.text) + label_tokens(each) for each in passages)


def set_tokens(run: Run, context: Context, option: int = 0) -> int | None:
    """The budget that the request, the node or the settings fix, in that order."""
    return run.request.evidence_tokens or option or context.settings.evidence_tokens


async def most_tokens(run: Run, context: Context, option: int = 0) -> int:
    """A set budget, or else what the model's window has room for."""
    if fixed := set_tokens(run, context, option):
        return fixed
    if context.chat_model is None:
        return _WITHOUT_A_MODEL
    await context.chat_model.prepare()
    request = run.request
    said = " ".join([request.query, request.instructions, *(turn.content for turn in request.history)])
    room = context.chat_model.window * _PROMPT_SHARE - _RULES_TOKENS - estimate_tokens(said)
    return max(round(room / (1 + LABEL_SHARE)), _FEWEST_TOKENS)


def fair_share(sizes: Sequence[int], total: int) -> int:
    """The cap that divides a total among items, where the small ones leave their rest to the large.

    >>> fair_share([10, 500, 900], 300)
    145
    """
    left = total
    for done, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - done)):
            return share
        left -= size
    return total


def needed_tokens(breadth: float) -> int:
    """The budget for a question's breadth, from 0 for one fact to 1 for many points."""
    return round(FACT_TOKENS + breadth * (OPEN_TOKENS - FACT_TOKENS))
