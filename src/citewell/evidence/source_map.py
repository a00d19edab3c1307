"""Source Map Builder: passages get the numbers that an answer cites."""

import asyncio
from collections import defaultdict
from itertools import count

from citewell.domains import DomainFilter
from citewell.evidence.budget import set_tokens
from citewell.evidence.documents.shares import with_shares
from citewell.evidence.selection import Lane, fill
from citewell.records import Chunk, Passage, Run, Source
from citewell.stage import Context, Options, stage

_UNRANKED_TOKENS = 1000


@stage("Source Map Builder", Options, needs="passages")
async def map_sources(run: Run, options: Options, context: Context) -> Run:
    """Numbers the sources and their chunks, so that an answer can cite them.

    Sources and chunks that the run already has keep their numbers, and new ones follow them.
    """
    domains = DomainFilter.effective(run.request, context.settings)
    passages = [passage for passage in run.passages if domains.permits(passage.url)]
    if passages and not any(passage.score for passage in passages):
        # No ranker has scored these, so nothing has held them to a budget.
        tokens = set_tokens(run, context) or _UNRANKED_TOKENS
        if sum(passage.token_estimate for passage in passages) > tokens:
            passages = await asyncio.to_thread(_openings, passages, tokens)
            run = run.warn("The evidence was cut to the pages' openings. Add Evidence Ranker to choose it.")
    return with_shares(_numbered(run, passages))


def _openings(passages: list[Passage], tokens: int) -> list[Passage]:
    return fill([Lane(sorted(passages, key=lambda passage: passage.position))], tokens)


def _numbered(run: Run, passages: list[Passage]) -> Run:
    sources = {source.url: source for source in run.sources}
    chunks = list(run.chunks)
    known = {(chunk.url, chunk.position, chunk.text) for chunk in chunks}
    source_ids = count(max((source.source_id for source in sources.values()), default=0) + 1)
    fresh = []
    for passage in passages:
        if (place := (passage.url, passage.position, passage.text)) in known:
            continue
        known.add(place)
        fresh.append(passage)
        earlier = sources.get(passage.url)
        if earlier is None or earlier.from_snippet:
            about = passage.model_dump(include=set(Source.model_fields))
            sources[passage.url] = Source(
                source_id=earlier.source_id if earlier else next(source_ids), **about
            )
    last: dict[int, int] = defaultdict(int)
    for chunk in chunks:
        last[chunk.source_id] = max(last[chunk.source_id], int(chunk.chunk_id.partition(".")[2]))
    for passage in sorted(fresh, key=lambda passage: (sources[passage.url].source_id, passage.position)):
        source_id = sources[passage.url].source_id
        last[source_id] += 1
        numbers = {"source_id": source_id, "chunk_id": f"{source_id}.{last[source_id]}"}
        chunks.append(Chunk.model_validate(passage.model_dump() | numbers))
    return run.replace(sources=list(sources.values()), chunks=chunks)
