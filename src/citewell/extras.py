"""The optional parts of an installation."""

from importlib.util import find_spec
from typing import Literal

from citewell.errors import BadSetup

Extra = Literal["server", "vendors", "browser", "redis", "cluster"]

# The module that shows each extra of pyproject.toml to be installed.
_MODULES: dict[Extra, str] = {
    "server": "langflow",
    "vendors": "litellm",
    "browser": "playwright",
    "redis": "redis",
    "cluster": "psycopg",
}


def require_extra(extra: Extra, feature: str) -> None:
    """Raises BadSetup unless the extra is installed."""
    if find_spec(_MODULES[extra]) is None:
        raise BadSetup(f"{feature} needs the extra `{extra}`. In Citewell's folder: pip install '.[{extra}]'")
