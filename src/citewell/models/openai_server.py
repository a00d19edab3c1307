"""Any server with OpenAI's chat API. litellm would add five seconds to the start, and nothing else."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from httpx_sse import EventSource

from citewell.models.deltas import Delta
from citewell.models.failures import ServerError
from citewell.models.ollama import Ollama
from citewell.models.transport import LOAD_SECONDS, HttpTransport, Profile
from citewell.runtime import Runtime

# How the servers name themselves in `owned_by`.
LLAMA_CPP, LM_STUDIO, OLLAMA, VLLM = "llamacpp", "organization_owner", "library", "vllm"


class OpenAIServer(HttpTransport):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.key = self.key or "none"
        self._url = str(self.settings.model_base_url).rstrip("/")
        self._model = self.name.removeprefix("openai/")
        self._owner = ""
        self._ollama: Ollama | None = None

    async def describe(self) -> Profile:
        listed = (await self._lookup(f"{self._url}/models")).get("data") or []
        own = [entry for entry in listed if entry.get("id") in (self._model, f"{self._model}:latest")]
        # llama.cpp serves its one model under any name.
        entry = (own or listed or [{}])[0]
        self._owner, root = entry.get("owned_by"), self._url.removesuffix("/v1")
        if self._owner == OLLAMA and await self._lookup(f"{root}/api/version"):
            # Its OpenAI routes take no context size.
            self._ollama = Ollama(self.runtime)
            return await self._ollama.describe()
        if self._owner == LLAMA_CPP:
            info = (await self._lookup(f"{root}/props")).get("default_generation_settings") or {}
            return Profile(window=info.get("n_ctx") or None, is_local=True)
        if self._owner == LM_STUDIO:
            return Profile(window=await self._window_in_lm_studio(root), is_local=True)
        entry = own[0] if own else {}
        return Profile(
            # vLLM's name for it, OpenRouter's and Groq's.
            window=entry.get("max_model_len") or entry.get("context_length") or entry.get("context_window"),
            longest_reply=(entry.get("top_provider") or entry).get("max_completion_tokens"),
            reasons="reasoning" in (entry.get("supported_parameters") or []),
        )

    async def load(self) -> None:
        if self._ollama:
            await self._ollama.load()

    def stream(self, request: dict[str, Any]) -> AsyncGenerator[Delta]:
        return self._ollama.stream(request) if self._ollama else self._stream(request)

    async def _window_in_lm_studio(self, root: str) -> int | None:
        """LM Studio chooses the window as it loads a model, and only a call makes it load one."""
        url = f"{root}/api/v0/models/{self._model}"
        if (info := await self._lookup(url)).get("state") == "not-loaded":
            hello = {"model": self._model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
            await self._lookup(f"{self._url}/chat/completions", hello, LOAD_SECONDS)
            info = await self._lookup(url)
        return info.get("loaded_context_length")

    async def _stream(self, request: dict[str, Any]) -> AsyncGenerator[Delta]:
        body = {"model": self._model, "stream": True, **request}
        if self._owner in (LLAMA_CPP, VLLM) and request.get("reasoning_effort") == "none":
            body.setdefault("chat_template_kwargs", {"enable_thinking": False})
        has_reason = False
        async with (
            self._send(f"{self._url}/chat/completions", body) as response,
            aclosing(EventSource(response).aiter_sse()) as events,
        ):
            async for event in events:
                if event.data == "[DONE]" and not has_reason:
                    yield {"choices": [{"finish_reason": "stop"}]}
                if event.data in ("[DONE]", ""):
                    continue
                if error := (delta := json.loads(event.data)).get("error"):
                    code = error.get("code") if isinstance(error, dict) else None
                    raise ServerError(str(error), code if isinstance(code, int) else None)
                has_reason |= any(choice.get("finish_reason") for choice in delta.get("choices") or [])
                yield delta
