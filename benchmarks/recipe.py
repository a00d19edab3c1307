"""The common do-it-yourself answer engine, as a peer.

It follows the steps of "Build Your Own Perplexity in 100 Lines of Python": five sub-questions from the model,
three URLs for each in ten threads, trafilatura, 400-token chunks, a hosted reranker, and the best 15 chunks.
"""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import trafilatura

from benchmarks.corpus import PlainIndex

HOSTED_RERANKER_SECONDS = 0.3
CHUNK_CHARACTERS, OVERLAP_CHARACTERS = 1600, 200
# trafilatura's own limit on a download.
DOWNLOAD_SECONDS = 30


async def ask(question: str, client: httpx.AsyncClient, sync_client: httpx.Client) -> None:
    """Return at the answer's first token."""
    loop, seen = asyncio.get_running_loop(), set()

    def search(query: str) -> list[dict]:
        return sync_client.get("/search", params={"q": query, "format": "json"}).json()["results"][:3]

    def scrape(url: str) -> str:
        try:
            return (
                trafilatura.extract(sync_client.get(url, timeout=DOWNLOAD_SECONDS).raise_for_status().text)
                or ""
            )
        except httpx.HTTPError:
            return ""

    async def gather(query: str) -> list[str]:
        results = await loop.run_in_executor(threads, search, query)
        # A page that two searches find is fetched once.
        new = [url for hit in results if (url := hit["url"]) not in seen]
        seen.update(new)
        return await asyncio.gather(*(loop.run_in_executor(threads, scrape, url) for url in new))

    def request(prompt: str, *, stream: bool) -> dict:
        return {"model": "scripted", "messages": [{"role": "user", "content": prompt}], "stream": stream}

    planning = request(f"Write five varied sub-questions as a JSON list.\n{question}", stream=False)
    reply = (await client.post("/v1/chat/completions", json=planning)).json()
    with ThreadPoolExecutor(10) as threads:
        found = await asyncio.gather(*map(gather, json.loads(reply["choices"][0]["message"]["content"])))
    step = CHUNK_CHARACTERS - OVERLAP_CHARACTERS
    texts = [text for pages in found for text in pages]
    chunks = list(
        dict.fromkeys(t[at : at + CHUNK_CHARACTERS] for t in texts for at in range(0, len(t), step))
    )
    await asyncio.sleep(HOSTED_RERANKER_SECONDS)
    best = sorted(zip(PlainIndex(chunks).scores(question), chunks, strict=False), reverse=True)[:15]
    prompt = "\n\n".join(["Answer from these passages.", *(chunk for _, chunk in best), question])
    async with client.stream("POST", "/v1/chat/completions", json=request(prompt, stream=True)) as response:
        await anext(response.aiter_lines())
