"""Every vendor that litellm knows, with its list of their models."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from citewell.models.deltas import Delta
from citewell.models.failures import BROKE_OFF, ServerError
from citewell.models.litellm_loader import import_litellm
from citewell.models.transport import Profile, Transport

_SAMPLES = {"temperature": 0.5, "top_p": 0.5, "stop": ["."], "reasoning_effort": "low"}


class LiteLLM(Transport):
    async def describe(self) -> Profile:
        # For some vendors litellm asks their server, with a client that blocks.
        return await asyncio.to_thread(self._profile, await import_litellm())

    def _profile(self, litellm: Any) -> Profile:
        name = self.settings.model_parameters.get("base_model") or self.name
        listed: dict[str, Any] = {}
        drops: set[str] = set()
        # litellm raises plain exceptions for a model that it does not know. A call to that model says why.
        with suppress(Exception):
            model, vendor, *_ = litellm.get_llm_provider(name)

            def sent(**parameters: Any) -> Any:
                return litellm.get_optional_params(
                    model=model, custom_llm_provider=vendor, drop_params=True, **parameters
                )

            drops = {field for field, value in _SAMPLES.items() if sent(**{field: value}) == sent()}
            listed = litellm.get_model_info(name)
        least = "minimal" if listed.get("supports_minimal_reasoning_effort") else "low"
        return Profile(
            window=listed.get("max_input_tokens"),
            longest_reply=listed.get("max_output_tokens"),
            reasons=bool(listed.get("supports_reasoning")),
            lowest_effort=least if listed.get("supports_none_reasoning_effort") is False else "none",
            drops=frozenset(drops),
        )

    async def stream(self, request: dict[str, Any]) -> AsyncGenerator[Delta]:
        litellm = await import_litellm()
        url = self.settings.model_base_url
        # A server of the operator's own may need no key, and must not be sent the vendor's.
        where = {"model": self.name, "api_base": url, "api_key": self.key or (url and "none")}
        stream = await litellm.acompletion(
            **where | {"stream": True, "drop_params": True, "max_retries": 0} | request
        )
        async with aclosing(stream):
            async for chunk in stream:
                yield chunk.model_dump()
        # litellm's chunks say `stop` for a stream that broke off, and for any reason that it does not know.
        if not (reason := stream.received_finish_reason or stream.intermittent_finish_reason):
            raise ServerError(f"{BROKE_OFF}.")
        yield {"choices": [{"finish_reason": reason}]}
