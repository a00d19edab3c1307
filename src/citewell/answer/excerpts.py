"""Which chunks a quoted answer shows within its length, and how they are grouped into quotes."""

import math
import re
from collections.abc import Callable

from citewell.evidence.selection import is_near_copy
from citewell.records import Chunk, Run
from citewell.text import terms
from citewell.urls import is_local

# One fact needs few passages, and one that scores this far below the best would only pad the answer.
_FACT_QUOTES = 3
_FACT_GAP, _OPEN_GAP = 8.0, 19.0
# The answer ends after this many chunks did not fit.
_MISFITS = 3
# Numbered steps this near the top are the answer.
_STEPS_WITHIN = 8
_STEP = re.compile(r"^\d{1,3}[.)] .*", re.MULTILINE)

# Chunks of one section, in the page's order.
Excerpt = list[Chunk]


def excerpts_of(chunks: list[Chunk], run: Run, fits: Callable[[list[Excerpt]], bool]) -> list[Excerpt]:
    """Choose and group the chunks to quote. They come in the ranker's order, where the parts take turns."""
    if run.intent.whole:
        # Each stands for a section or a difference, and none may be left out.
        return _grouped(chunks, [], skips=False)
    is_fact = run.intent.kind == "fact"
    leading = [chunk for chunk in chunks[:_STEPS_WITHIN] if chunk.score >= chunks[0].score - _FACT_GAP]
    nearby = (_steps_around(chunk, chunks) for chunk in leading)
    steps = [] if is_fact or run.intent.parts else next((own for own in nearby if len(own) > 1), [])
    are_elsewhere = steps and _section(steps[0]) != _section(chunks[0]) and fits([steps[:1]])
    best = steps[0] if are_elsewhere else chunks[0]
    others = [chunk for chunk in chunks if chunk is not best]
    least = -math.inf if run.intent.parts else best.score - (_FACT_GAP if is_fact else _OPEN_GAP)
    chosen, misfits = [best], 0
    while others and misfits < _MISFITS:
        rest = [one for one in steps if one in others]
        parts = (one for one in others if any(_completes(one, own) for own in chosen))
        rest += sorted(parts, key=lambda one: -one.score)
        # The steps, and the rest of a list, come before any other page, unless one fact is wanted.
        others.remove(chunk := rest[0] if rest and not is_fact else others[0])
        excerpts = _grouped([*chosen, chunk], steps, skips=not is_fact)
        adds = chunk.score >= least and _is_on_topic(chunk, run) and not _is_copy(chunk, chosen)
        if not fits(excerpts):
            # Steps are never sampled.
            misfits += _MISFITS if chunk in steps else 1
        elif chunk in rest or (adds and not (is_fact and len(excerpts) > _FACT_QUOTES)):
            chosen.append(chunk)
    return _grouped(chosen, steps, skips=not is_fact)


def follows(chunk: Chunk, before: Chunk) -> bool:
    return chunk.position == before.position + 1 and _section(chunk) == _section(before)


def _section(chunk: Chunk) -> tuple[str, str, list[str]]:
    return chunk.url, chunk.anchor, chunk.heading_path


def _grouped(chosen: list[Chunk], steps: list[Chunk], *, skips: bool = True) -> list[Excerpt]:
    """Group adjacent chunks, best group first. With `skips`, later chunks of its section join a group."""

    def rank(chunks: Excerpt) -> int:
        return min(map(chosen.index, chunks))

    neighbours: list[Excerpt] = []
    for chunk in sorted(chosen, key=lambda chunk: (chunk.source_id, chunk.position)):
        if neighbours and follows(chunk, neighbours[-1][-1]):
            neighbours[-1].append(chunk)
        else:
            neighbours.append([chunk])
    excerpts = neighbours[:1]
    for chunks in neighbours[1:]:
        last = excerpts[-1]
        leads = rank(last) < rank(chunks) or any(chunk in steps for chunk in last)
        if skips and leads and _section(last[0]) == _section(chunks[0]):
            last += chunks
        else:
            excerpts.append(chunks)
    return sorted(excerpts, key=rank)


def _steps_around(best: Chunk, chunks: list[Chunk]) -> list[Chunk]:
    """The start of each numbered step in its section, from the first. Their details follow if they fit."""
    steps: list[Chunk] = []
    for chunk in sorted(chunks, key=lambda chunk: chunk.position):
        has_only_its_title = steps and follows(chunk, steps[-1]) and _STEP.fullmatch(_last_line(steps[-1]))
        if _section(chunk) == _section(best) and (has_only_its_title or _STEP.search(chunk.text)):
            steps.append(chunk)
    return steps


def _last_line(chunk: Chunk) -> str:
    return chunk.text.rpartition("\n")[2]


def _completes(chunk: Chunk, other: Chunk) -> bool:
    return (follows(chunk, other) and chunk.continues) or (follows(other, chunk) and other.continues)


def _is_on_topic(chunk: Chunk, run: Run) -> bool:
    said = terms(" ".join([chunk.title, *chunk.heading_path, chunk.text]))
    return bool(set(said).intersection(terms(" ".join(run.intent.queries))))


def _is_copy(chunk: Chunk, chosen: list[Chunk]) -> bool:
    """Whether another site's copy is quoted. The same words in two of the user's files are both kept."""
    others = (one for one in chosen if one.url != chunk.url)
    return not is_local(chunk.url) and any(is_near_copy(chunk.text, one.text) for one in others)
