"""Scores pairs of texts with a converted model, on threads that all models share."""

import asyncio
import hashlib
import itertools
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import PriorityQueue

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from citewell.models.store import GRAPH, MAX_TOKENS

Logits = NDArray[np.float32]
_Job = Callable[[], Logits]

_MAX_CHARACTERS = MAX_TOKENS * 10
_CACHED_PAIRS = 20_000
# English vocabularies end at 128,000 pieces; those of XLM-R and mDeBERTa have 250,000.
_MULTILINGUAL_VOCABULARY = 200_000


class InferenceThreads:
    """One thread a core. Urgent jobs go first, and a cancelled job that has not started never does."""

    def __init__(self, most: int = 8) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(min(cores, most), "citewell-inference")
        self._waiting: PriorityQueue[tuple[bool, int, _Job, Future[Logits]]] = PriorityQueue()
        self._arrivals = itertools.count()

    @property
    def are_idle(self) -> bool:
        return not self._waiting.unfinished_tasks

    async def run(self, job: _Job, urgent: bool) -> Logits:
        future: Future[Logits] = Future()
        self._waiting.put((not urgent, next(self._arrivals), job, future))
        self._pool.submit(self._run_next)
        return await asyncio.wrap_future(future)

    def _run_next(self) -> None:
        *_, job, future = self._waiting.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
        self._waiting.task_done()

    def close(self) -> None:
        self._pool.shutdown(wait=False)


class Encoder:
    """A converted model with its tokenizer."""

    def __init__(self, folder: Path, most_tokens: int = MAX_TOKENS) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.config = json.loads((folder / "config.json").read_bytes())
        self.multilingual: bool = self.config["vocab_size"] >= _MULTILINGUAL_VOCABULARY
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(min(most_tokens, self.config["max_position_embeddings"]))
        # A page that holds the text "[SEP]" must not end its half of the pair there.
        self._tokenizer.encode_special_tokens = True

        # Pairs run side by side, each on one thread, so that no thread spins while it waits for another.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        # Without this, int8 products overflow on x86 processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])

    def infer(self, first: str, second: str | None = None) -> Logits:
        """The model's output for a text or a pair."""
        tokens = self._tokenizer.encode(first, second)
        inputs = {"input_ids": [tokens.ids], "token_type_ids": [tokens.type_ids]}
        return np.array(self._session.run(None, inputs)[0][0, 0])


class CrossEncoder(Encoder):
    """A sequence classifier. `labels` names the columns of its scores, in lower case."""

    def __init__(self, folder: Path, threads: InferenceThreads, *, urgent: bool = False) -> None:
        super().__init__(folder)
        names = self.config.get("id2label", {"0": "label_0", "1": "label_1"})
        self.labels: list[str] = [names[number].lower() for number in sorted(names, key=int)]
        if len(self.infer("", "")) != len(self.labels):
            raise ValueError("it has no classifier, so it is not a cross-encoder")
        self._run = partial(threads.run, urgent=urgent)
        self._cache: LRUCache[bytes, Logits] = LRUCache(_CACHED_PAIRS)

    async def score(self, pairs: Sequence[tuple[str, str]]) -> Logits:
        """The logits, as [pairs, labels]. A pair is cut to the model's length, from its longer text."""
        scores = {pair: self._score_pair(*pair) for pair in dict.fromkeys(pairs)}
        logits = dict(zip(scores, await asyncio.gather(*scores.values()), strict=True))
        return np.array([logits[pair] for pair in pairs], np.float32).reshape(-1, len(self.labels))

    async def _score_pair(self, first: str, second: str) -> Logits:
        texts = [text[:_MAX_CHARACTERS].encode(errors="replace") for text in (first, second)]
        key = hashlib.blake2b(b"\xff".join(texts), digest_size=16).digest()
        if key not in self._cache:
            self._cache[key] = await self._run(partial(self.infer, *(text.decode() for text in texts)))
        return self._cache[key]
