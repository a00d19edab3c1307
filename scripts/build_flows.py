"""Write the node files, the flows and the generated parts of the docs. With --check, fail if any is stale."""

import asyncio
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from citewell.langflow.serve import QUIET

ROOT = Path(__file__).resolve().parent.parent


def generated_files() -> Iterator[tuple[Path, str]]:
    """The node files come first, because the flows are drawn from what LangFlow makes of them."""
    from flow_builder import draw, load_registry
    from node_files import NODES
    from provider_table import filters_table
    from reference import nodes_reference, settings_reference

    from citewell.pipelines import PIPELINES

    for node in NODES.values():
        yield ROOT / "components" / "citewell" / node.file_name, node.source()
    registry = asyncio.run(load_registry())
    for endpoint, pipeline in PIPELINES.items():
        flow = json.dumps(draw(pipeline, registry), indent=1, sort_keys=True, ensure_ascii=False)
        yield ROOT / "flows" / f"{endpoint}.json", flow + "\n"
    parts = {
        "nodes.md": nodes_reference(),
        "settings.md": settings_reference(),
        "providers.md": filters_table(),
    }
    for name, part in parts.items():
        path = ROOT / "docs" / name
        before, start, after = re.split(r"(<!-- generated: \w+ -->\n)", path.read_text("utf-8"))
        yield path, f"{before}{start}{part.strip()}\n{after[after.index('<!-- end -->') :]}"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(QUIET, LANGFLOW_CONFIG_DIR=scratch)
        for path, text in generated_files():
            if path.exists() and path.read_text("utf-8") == text:
                continue
            if "--check" in sys.argv:
                sys.exit(f"{path.relative_to(ROOT)} is stale. Run `make generate`.")
            path.write_text(text, "utf-8")
            print(f"Wrote {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
