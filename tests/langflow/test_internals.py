import subprocess
import sys

CHANGED_LANGFLOW = """
from lfx.graph.graph.base import Graph

async def build_vertex(self, vertex_id, *, cache=None): ...

Graph.build_vertex = build_vertex
import citewell.langflow.nodes
"""


def test_no_node_loads_in_a_langflow_that_a_safeguard_would_miss():
    started = subprocess.run([sys.executable, "-c", CHANGED_LANGFLOW], capture_output=True, text=True)
    assert "BadSetup: Citewell cannot run safely in this LangFlow" in started.stderr


def test_the_start_finds_all_that_it_patches(langflow):
    assert "WARNING" not in langflow.log.read_text().partition("Citewell is ready.")[0]
