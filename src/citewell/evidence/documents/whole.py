"""What Evidence Ranker does for the user's own documents, where the best passages are not enough."""

import asyncio
from collections.abc import Awaitable, Callable

from citewell.evidence.budget import fair_share, prompt_tokens
from citewell.evidence.documents.differences import differences
from citewell.evidence.documents.query import with_table_results
from citewell.evidence.documents.summary import NoteTaker, fitted, openings
from citewell.records import Passage, Run
from citewell.stage import Context

# Given documents of up to this size go to the writer whole, whatever the question.
_SHORT_TOKENS = 3000
# What the ranker passed over is there to be read, and not to pad a quoted answer.
_FAR_BEHIND = 20


async def with_documents(
    run: Run, context: Context, most_tokens: int, choose_best: Callable[[], Awaitable[Run]]
) -> Run:
    """Choose the run's evidence. `most_tokens` is what a set budget, or else the model's window, allows."""
    documents = _given_passages(run)
    if run.intent.whole and documents:
        run = await _cover(run, documents, context, most_tokens)
    else:
        run = _with_the_rest(await choose_best(), documents, min(most_tokens, _SHORT_TOKENS))
    return await with_table_results(run, context)


def _with_the_rest(run: Run, documents: list[list[Passage]], tokens: int) -> Run:
    chosen = {(each.url, each.position) for each in run.passages}
    least = min((each.score for each in run.passages), default=1)
    rest = [
        each.replace(score=least - _FAR_BEHIND)
        for own in documents
        for each in own
        if (each.url, each.position) not in chosen
    ]
    return run.replace(passages=run.passages + rest) if prompt_tokens(run.passages + rest) <= tokens else run


def _given_passages(run: Run) -> list[list[Passage]]:
    """The passages of each document that the question is about, in order."""
    documents = ([each for each in run.passages if each.url == url] for url in run.intent.documents)
    return [sorted(passages, key=lambda each: each.position) for passages in documents if passages]


async def _cover(run: Run, documents: list[list[Passage]], context: Context, tokens: int) -> Run:
    """The differences between versions, or else evidence that spans each document, in reading order."""
    is_comparison = run.intent.whole == "comparison" and len(documents) > 1
    if is_comparison and (found := await asyncio.to_thread(differences, documents)) is not None:
        passages = _compared(documents, found, tokens)
    elif context.chat_model is None:
        passages = [each for own in documents for each in fitted(openings(own), tokens // len(documents))]
    else:
        notes = NoteTaker(context.chat_model, run.intent.text, context.emit)
        room = fair_share(list(map(prompt_tokens, documents)), tokens)
        condensed = await asyncio.gather(*(notes.condense(own, room) for own in documents))
        passages = [passage for own in condensed for passage in own]
        run = run.replace(usage=run.usage + notes.usage)
        if notes.failures:
            run = run.warn(
                f"Some parts have only their opening sentences in place of notes. {notes.failures[0]}"
            )
    scored = [each.replace(score=round(1 / place, 6)) for place, each in enumerate(passages, 1)]
    return run.replace(passages=scored, weak_evidence=False)


def _compared(documents: list[list[Passage]], found: list[list[Passage]], tokens: int) -> list[Passage]:
    """Each document's opening, which tells how it was compared, and then as many differences as fit."""
    firsts = [openings(own, 1)[0] for own in documents]
    tokens -= 2 * prompt_tokens(firsts)
    shown = []
    for sides in found:
        if prompt_tokens(sides) <= tokens:
            tokens -= prompt_tokens(sides)
            shown.append(sides)
    share = sum(map(prompt_tokens, shown)) / sum(map(prompt_tokens, found)) if found else 1
    read = [sum(each.share for each in own) for own in documents]
    if len(shown) < len(found):
        outcome = f"Differences: {len(found)}, of which only {len(shown)} are shown"
    elif min(read) < 0.999:
        outcome = f"Differences: {len(found)}, in the part that was compared"
    else:
        outcome = f"Differences: {len(found)}. All else is the same"
    return [
        *(
            first.replace(heading_path=[outcome], share=share * own)
            for first, own in zip(firsts, read, strict=True)
        ),
        *(side.replace(share=0) for sides in shown for side in sides),
    ]
