"""Choosing a report's chunks for one prompt."""

from collections.abc import Iterable, Sequence

from citewell.evidence.budget import prompt_tokens, source_tokens
from citewell.lists import in_turn
from citewell.records import Chunk, Run

# A prompt's instructions and question.
RULES_TOKENS = 400


def merged(rankings: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(in_turn(rankings)))


def chunks_by_id(run: Run, chunk_ids: Sequence[str]) -> list[Chunk]:
    by_id = {chunk.chunk_id: chunk for chunk in run.chunks}
    return [by_id[chunk_id] for chunk_id in chunk_ids]


def within(chunks: Sequence[Chunk], tokens: int) -> list[Chunk]:
    """The first chunks that fit a prompt, with the lines that name their sources."""
    kept: list[Chunk] = []
    for chunk in chunks:
        is_new = all(chunk.url != other.url for other in kept)
        needed = prompt_tokens([chunk]) + is_new * source_tokens(chunk)
        if needed <= tokens or not kept:
            kept.append(chunk)
            tokens -= needed
    return kept
