"""Writing to the terminal."""

import io
import json
import re
import sys
from typing import Any

from rich.console import Console

# A page could move the cursor or retitle the window with these.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")

# On Windows a pipe is in the local code page, which lacks most of what pages hold.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")

out = Console(highlight=False)
status = Console(stderr=True, highlight=False, markup=False, style="dim", soft_wrap=True)


def plain(text: str) -> str:
    return _CONTROL.sub("", text)


def print_json(value: Any, *, indent: int | None = None) -> None:
    # These would end the line for a reader that splits on Unicode's line ends.
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    print(re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text), flush=True)


def print_markdown(text: str) -> None:
    """Rendered for a person, and as it is for a pipe."""
    if out.is_terminal:
        from rich.markdown import Markdown

        out.print(Markdown(plain(text)))
    else:
        print(plain(text))
