"""Claims are checked while the answer streams."""

import asyncio
from dataclasses import dataclass, replace

import pytest

from citewell.answer.prompt import build_prompt
from citewell.answer.write import write_answer
from citewell.claims.verify import verify_claims
from citewell.errors import ModelFailed
from citewell.models.chat import ChatModel, Reply
from citewell.models.cross_encoder import CrossEncoder
from tests.runs import run_with_evidence

CHECKED = {verify_claims.name: verify_claims}


@dataclass
class PausingModel(ChatModel):
    """Writes the start of an answer, and its end once `wait` has returned."""

    start: str
    wait: object
    end: str = ""
    name: str = "pausing"

    async def reply(self, messages, generation, *, tools=(), on_text=None):
        on_text(self.start)
        await self.wait()
        on_text(self.end)
        return Reply(self.start + self.end)


@pytest.fixture
def judged(monkeypatch):
    """The claims that a model has read, as against those that were found in its cache."""
    claims, infer = [], CrossEncoder.infer

    def noting(self, premise, hypothesis):
        logits = infer(self, premise, hypothesis)
        claims.append(hypothesis.rpartition("Claim: ")[2])
        return logits

    monkeypatch.setattr(CrossEncoder, "infer", noting)
    return claims


async def write(source, model, context, flow):
    run = run_with_evidence({"https://a.example/": [source]}, return_related_questions=False)
    context = replace(context, chat_model=model, flow=flow)
    return await write_answer(await build_prompt(run, context), context)


async def test_finished_sentences_are_read_during_the_stream_and_not_again(model_context, judged):
    async def until_judged():
        async with asyncio.timeout(30):
            while len(set(judged)) < 2:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        await asyncio.sleep(0.1)

    source = "The Orla tower is white. The Orla tower is 47 metres tall. It opened in 1902."
    start = "The Orla tower is white. The Orla tower is 47 metres tall [1.1]. It opened to visitors in 19"
    run = await write(source, PausingModel(start, until_judged, "55 [1.1]."), model_context, CHECKED)
    assert set(judged) == {"The Orla tower is white.", "The Orla tower is 47 metres tall."}
    judged.clear()
    run = await verify_claims(run, model_context)
    assert [claim.status for claim in run.claims] == ["supported", "supported", "unsupported"]
    assert set(judged) == {"It opened to visitors in 1955."}


async def test_a_flow_without_the_verifier_checks_nothing(model_context, judged):
    model = PausingModel("The Varn mill is red [1.1]. The mill is old [1.1].", lambda: asyncio.sleep(0.4))
    await write("The Varn mill is red.", model, model_context, {})
    assert not judged


async def test_no_check_outlives_a_failed_answer(model_context):
    async def fail():
        await asyncio.sleep(0.15)
        raise ModelFailed("The model died.")

    before = asyncio.all_tasks()
    with pytest.raises(ModelFailed, match="died"):
        await write("It is red.", PausingModel("It is red [1.1]. It is old", fail), model_context, CHECKED)
    assert asyncio.all_tasks() == before
