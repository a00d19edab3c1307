"""Import litellm once, off the event loop, and without the calls that it would make as it loads."""

import asyncio
import os
from functools import cache
from typing import Any

from citewell.extras import require_extra
from citewell.models.failures import BROKEN
from citewell.settings import Settings, dotenv

OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # litellm imports opik where that is installed, which reports errors to its makers.
    "OPIK_SENTRY_ENABLE": "false",
}


async def import_litellm() -> Any:
    # litellm reads vendors' keys only from the environment. Our own settings are read by each Engine.
    own = set(map(Settings.variable, Settings.model_fields))
    for name, value in dotenv().items():
        if name not in own and not os.environ.get(name):
            os.environ[name] = value
    # In its default mode it searches the folders above it for a .env file.
    for name, value in {**OFFLINE, "LITELLM_MODE": "PRODUCTION"}.items():
        os.environ.setdefault(name, value)
    return _load() if _load.cache_info().currsize else await asyncio.to_thread(_load)


@cache
def _load() -> Any:
    require_extra("vendors", "A vendor's chat model or reranker")
    import litellm

    # litellm would pass off a reply that broke off as one that ended with `stop`.
    reasons = getattr(litellm.litellm_core_utils.core_helpers, "_FINISH_REASON_MAP", {})
    reasons.update(dict.fromkeys([*BROKEN.split(), "ERROR"], "error"))
    litellm.suppress_debug_info = True
    return litellm
