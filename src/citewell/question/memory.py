"""What answers cited, for callers that keep the conversation themselves and send back only its text."""

from contextlib import suppress
from hashlib import sha256
from itertools import accumulate
from typing import NamedTuple

from cachetools import TTLCache

from citewell.markers import without_markers
from citewell.question.conversation import bounded_history, cited_passages
from citewell.records import Passage, Run, Turn
from citewell.runtime import Resource, Runtime
from citewell.urls import UPLOAD_PREFIX

_SECONDS = 2 * 3600
_CHARACTERS = 16_000_000
# A conversation's history keeps only the start of a long answer.
_COMPARED_CHARACTERS = 500


class _Noted(NamedTuple):
    cited: list[Passage]
    # Two people behind one key may get the same words from different files.
    files: frozenset[bytes]


class EvidenceMemory(Resource):
    """Maps a user and the text of an answer to the passages that it cited."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._noted: TTLCache[tuple[str, str], _Noted] = TTLCache(
            _CHARACTERS, _SECONDS, getsizeof=lambda noted: sum(len(one.text) + 500 for one in noted.cited)
        )

    def note(self, user: str, run: Run) -> None:
        if cited := cited_passages(run.answer, run.chunks):
            files = _digests(run) if any(one.url.startswith(UPLOAD_PREFIX) for one in cited) else frozenset()
            # What is larger than the whole cache is refused.
            with suppress(ValueError):
                self._noted[user, _key(without_markers(run.answer))] = _Noted(cited, files)

    def recall(self, user: str, run: Run) -> Run:
        """The run with the evidence of those earlier answers that were given to this user."""
        if not run.request.history:
            return run
        files = _digests(run)

        def recalled(turn: Turn) -> Turn:
            # A list of sources may follow the answer.
            starts = list(accumulate(map(_key, turn.content.split("\n\n"))))
            found = (self._noted.get((user, start[:_COMPARED_CHARACTERS])) for start in reversed(starts))
            noted = next(filter(None, found), None)
            return turn.replace(cited=noted.cited) if noted and noted.files <= files else turn

        history = [
            turn if turn.cited or turn.role == "user" else recalled(turn) for turn in run.request.history
        ]
        return run.with_request(run.request.replace(history=bounded_history(history)))


def _key(answer: str) -> str:
    return "".join(filter(str.isalnum, answer))[:_COMPARED_CHARACTERS]


def _digests(run: Run) -> frozenset[bytes]:
    return frozenset(sha256(upload.content).digest() for upload in run.uploads)
