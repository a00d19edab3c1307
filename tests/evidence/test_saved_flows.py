"""The budget of flows on a real LangFlow."""

import json
from pathlib import Path

from tests.evidence.samples import filler
from tests.langflow_server import MAIN
from tests.servers import article

OLD_FLOW = Path(__file__).parents[1] / "releases" / "0.1.0" / f"{MAIN}.json"


def test_the_first_releases_default_follows_the_need_and_the_same_value_set_today_does_not(langflow, world):
    world.sites[0].routes["/long"] = article("The Varn Point lighthouse", *filler(60).split("\n\n"))
    request = {"query": "Explain the marks", "urls": [f"{world.sites[0].url}/long"], "disable_search": True}

    def tokens(flow, **more):
        chunks = json.loads(langflow.run(flow, request, **more)["text"])["chunks"]
        return sum(len(chunk["text"]) for chunk in chunks) / 4

    assert tokens(langflow.save(json.loads(OLD_FLOW.read_bytes()))) > 3000
    assert 500 < tokens(MAIN, tweaks={"EvidenceRanker-citewell": {"evidence_tokens": 1000}}) <= 1000
