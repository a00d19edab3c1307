"""The local models: loaded once, in the background if need be, and never required."""

import asyncio
import threading
from typing import Any, Literal

from citewell.log import log_failure
from citewell.models.cross_encoder import CrossEncoder, InferenceThreads
from citewell.models.embedder import Embedder
from citewell.models.store import ModelStore, describe
from citewell.runtime import Resource, Runtime

Role = Literal["reranker", "verifier", "multilingual_verifier", "embedding"]

# The reranker is first because answers wait for it. The multilingual verifier is fetched for its first claim.
_ALWAYS_LOADED: tuple[Role, ...] = ("reranker", "verifier")
_WITHOUT: dict[Role, str] = {
    "reranker": "ranking used word matching alone",
    "verifier": "claims were not checked",
    "multilingual_verifier": "claims in other languages than English were not checked",
    "embedding": "the folder was searched by words alone",
}
# Long enough to open a model that is already converted.
_PATIENCE_SECONDS = 5
_CONTRADICTION = ("The drug lowered blood pressure in most adults.", "The drug raised blood pressure.")


class LocalModels(Resource):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._store = ModelStore(self.settings.home / "models")
        self._threads = InferenceThreads()
        self._models: dict[Role, Any] = {}
        self._failures: dict[Role, str] = {}
        self._started: set[Role] = set()
        self._at_start = _ALWAYS_LOADED
        self._loading = threading.Lock()
        self._show_progress = False
        self._in_command = False
        self._closed = False

    def load(self, show_progress: bool = False, roles: tuple[Role, ...] = _ALWAYS_LOADED) -> None:
        """Fetch, convert and open the models, and wait for that. `why_missing` tells of a failure."""
        self._show_progress, self._in_command = show_progress, True
        self._load(roles)

    def load_in_background(self) -> None:
        # Opening the multilingual verifier stalls all threads for a second, so do it before any question.
        was_needed = self._store.holds(self._name("multilingual_verifier"))
        self._at_start = (*_ALWAYS_LOADED, "multilingual_verifier") if was_needed else _ALWAYS_LOADED
        self._start(self._at_start)

    @property
    def settled(self) -> bool:
        """Whether the models that load at the start are each loaded or known to be unavailable."""
        return not any(map(self._is_pending, self._at_start))

    @property
    def are_idle(self) -> bool:
        return self._threads.are_idle

    @property
    def reranker(self) -> CrossEncoder | None:
        self._start(("reranker",))
        return self._models.get("reranker")

    @property
    def verifier(self) -> CrossEncoder | None:
        self._start(("verifier",))
        return self._models.get("verifier")

    async def multilingual_verifier(self) -> CrossEncoder | None:
        """The verifier for other languages than English."""
        if not ((verifier := self.verifier) and verifier.multilingual):
            verifier = await self._on_first_need("multilingual_verifier")
        return verifier

    async def embedder(self) -> Embedder | None:
        embedder: Embedder | None = await self._on_first_need("embedding")
        return embedder

    async def _on_first_need(self, role: Role) -> Any:
        """A command waits for the model's download, and a server does not."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + (0 if role in self._started else _PATIENCE_SECONDS)
        self._start((role,))
        while self._is_pending(role) and (self._in_command or clock() < deadline):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return self._models.get(role)

    def why_missing(self, role: Role) -> str | None:
        """A warning for a run that lacks the model. None if it is loaded or the operator switched it off."""
        if role in self._models or not self._is_wanted(role):
            return None
        subject = f"The {role.replace('_', ' ')} model"
        if role not in self._failures:
            return f"{subject} is still loading, so {_WITHOUT[role]}."
        return (
            f"{subject} is unavailable, so {_WITHOUT[role]}: {self._failures[role]}. "
            f"Fix that and restart, or set {self.settings.variable(f'{role}_model')} to a model's folder."
        )

    async def aclose(self) -> None:
        self._closed = True
        self._store.stop()
        self._threads.close()

    def _name(self, role: Role) -> str:
        return str(getattr(self.settings, f"{role}_model"))

    def _is_wanted(self, role: Role) -> bool:
        return self.settings.local_models and self._name(role) != "off"

    def _is_pending(self, role: Role) -> bool:
        return self._is_wanted(role) and not (role in self._models or role in self._failures or self._closed)

    def _start(self, roles: tuple[Role, ...]) -> None:
        if any(self._is_pending(role) and role not in self._started for role in roles):
            self._started.update(roles)
            threading.Thread(target=self._load, args=[roles], name="citewell-models", daemon=True).start()

    def _load(self, roles: tuple[Role, ...]) -> None:
        for role in filter(self._is_pending, roles):
            with self._loading:
                try:
                    if self._is_pending(role):
                        self._models[role] = self._open(role)
                except Exception as error:  # ONNX Runtime and tokenizers raise no narrower kind.
                    self._failures[role] = describe(error)
                    log_failure(str(self.why_missing(role)))

    def _open(self, role: Role) -> CrossEncoder | Embedder:
        folder = self._store.prepare(self._name(role), self._show_progress)
        if role == "embedding":
            return Embedder(folder, self._threads)
        model = CrossEncoder(folder, self._threads, urgent=role == "reranker")
        if role != "reranker":
            _try_verifier(model)
        return model


def _try_verifier(model: CrossEncoder) -> None:
    """A wrong model, or a processor's wrong arithmetic, would vouch for anything."""
    if "entailment" not in model.labels:
        raise ValueError("it has no label named entailment")
    logits = model.infer(*_CONTRADICTION)
    if not logits[model.labels.index("entailment")] < logits.max():
        raise ValueError("on this machine it takes a plain contradiction for support")
