"""The library and the command, in an installation that has no extra."""

import os
import subprocess
import sys

import pytest

from tests.servers import Reply
from tests.world import FACT, QUESTION

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys("langflow lfx fastapi starlette litellm playwright redis".split()))
from citewell.cli import main
main()
"""


@pytest.fixture
def citewell(world, tmp_path):
    def run(*arguments, **variables):
        own = {"CITEWELL_HOME": str(tmp_path), "CITEWELL_LOCAL_MODELS": "false"}
        result = subprocess.run(
            [sys.executable, "-c", WITHOUT_EXTRAS, *arguments],
            env={**os.environ, **world.environment, **own, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert "Traceback" not in result.stdout
        return result.stdout

    return run


def test_a_question_is_answered(citewell):
    assert FACT[:-1] in citewell("ask", QUESTION)


@pytest.mark.parametrize(
    ("extra", "arguments", "variables"),
    [
        ("server", ["serve"], {}),
        ("vendors", ["ask", QUESTION], {"CITEWELL_MODEL": "anthropic/claude-haiku-5-5"}),
        ("redis", ["ask", QUESTION], {"CITEWELL_REDIS_URL": "redis://127.0.0.1:1/0"}),
    ],
)
def test_a_feature_names_its_missing_extra(citewell, extra, arguments, variables):
    assert citewell(*arguments, **variables).endswith(f"pip install '.[{extra}]'\n")


def test_a_page_that_needs_a_browser_names_the_extra(citewell, serve):
    site = serve({"/app": Reply('<body><div id="root"></div><script src="/app.js"></script></body>')})
    assert "pip install '.[browser]'" in citewell("read", f"{site.url}/app", CITEWELL_BROWSER="")
