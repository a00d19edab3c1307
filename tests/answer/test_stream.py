import json

import pytest

from citewell.answer.stream import AnswerStream, with_answer
from citewell.errors import ModelFailed
from citewell.models.reply_text import without_reasoning
from citewell.records import Generation
from tests.runs import run_with_evidence

RUN = run_with_evidence({"https://a.example/": ["A."]})


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("<think>Is it [9.4]? </ no.</think>\n\nIt is [1].", "It is [1.1]."),
        ("\n<thought>Hmm.</thought>It is [1].", "It is [1.1]."),
        ("Is it [9.4]? [no answer]? No.\n</think>\n\nIt is [1].", "It is [1.1]."),
        ("Is it [9.4]? No.</think>It is [1].", "It is [1.1]."),
        ("[THINK]Is it [9.4]?[/THINK]It is [1].", "It is [1.1]."),
        ("<|channel>thought\nIs it [9.4]?<channel|>It is [1].", "It is [1.1]."),
        (
            "<|channel|>analysis<|message|>Is it [9.4]?<|end|><|start|>assistant<|channel|>final<|message|>"
            "It is [1].<|return|>",
            "It is [1.1].",
        ),
        ("<think>Hmm.</think><response>It is [1].</response>", "It is [1.1]."),
        ("<answer>\nIt is [1].\n</answer>", "It is [1.1]."),
        ("It is [1].\n\n<sources>\nSource [1.1]\nTitle: A page that it made up", "It is [1.1]."),
        ("<sources>\nSource [1]\nTitle: A page\n</sources>\nIt is [1].", "It is [1.1]."),
        ("```\n<sources>\n```\nIt is [1].", "```\n<sources>\n```\nIt is [1.1]."),
        ("It ends with </think> and then answers [1].", "It ends with \\</think> and then answers [1.1]."),
        ("It writes [1]:\n\n</think>\n\nThat is all.", "It writes [1.1]:\n\n\\</think>\n\nThat is all."),
        ("So [1].\n```\nHm.\n</think>\nYes\n```", "So [1.1].\n```\nHm.\n</think>\nYes\n```"),
        ("<think> and </think> wrap it [1].", "\\<think> and \\</think> wrap it [1.1]."),
        ("<think>Hm.</think>It is [1].\n</think>\nends it.", "It is [1.1].\n\\</think>\nends it."),
        ("[no answer] It is 47 m tall [1].", "It is 47 m tall [1.1]."),
        ("It is 47 m tall [1]. [no answer]", "It is 47 m tall [1.1]."),
        ("It ends its reasoning with `</think>` [1].", "It ends its reasoning with `</think>` [1.1]."),
        ("It uses <think> and </think> [1].", "It uses \\<think> and \\</think> [1.1]."),
    ],
)
def test_reasoning_is_dropped_and_talk_of_its_tags_is_not(written, answer):
    for pieces in ([written], written):
        stream = AnswerStream(RUN, lambda event: None)
        for piece in pieces:
            stream.write(piece)
        run = stream.finish(RUN)
        assert (run.answer, run.invalid_citations, run.evidence_gap) == (answer, [], False)


def test_a_tag_in_code_is_no_reasoning():
    assert (
        without_reasoning("<think>Hmm.</think>From `<think>` to `</think>`.")
        == "From `<think>` to `</think>`."
    )
    assert without_reasoning("It opens with <think> [1].") == "It opens with <think> [1]."


def test_a_tag_that_the_evidence_holds_is_the_topic():
    run = run_with_evidence({"https://a.example/": ["It writes </think>, and then <answer>."]})
    answer = with_answer(run, "It reasons [1].\n</think>\nis followed by <answer>.").answer
    assert answer == "It reasons [1.1].\n\\</think>\nis followed by \\<answer>."


AS_JSON = RUN.with_request(
    RUN.request.replace(generation=Generation(response_format={"type": "json_object"}))
)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('{"a": [1, 2]}', {"a": [1, 2]}),
        ('Here it is [1.1]:\n```json\n{"a": 1}\n```', {"a": 1}),
        ("<think>{}</think>[1, 2]", [1, 2]),
        ("[no answer] No height.", {"error": "The sources that were found do not answer this question."}),
    ],
)
def test_a_json_request_gets_json(written, value):
    tokens = []
    stream = AnswerStream(AS_JSON, tokens.append)
    for piece in written:
        stream.write(piece)
    assert json.loads(stream.finish(AS_JSON).answer) == json.loads("".join(t.text for t in tokens)) == value


def test_prose_for_a_json_request_is_an_error():
    with pytest.raises(ModelFailed, match="not the JSON"):
        with_answer(AS_JSON, "47 metres, I think.")


@pytest.mark.parametrize(
    ("answer", "is_gap"),
    [
        ("[no answer] The sources do not give its height, only its age [1.1].", True),
        ("Die Höhe fehlt. [no answer]", True),
        ("The sources don’t say.", True),
        ("The provided context does not explicitly mention its height.", True),
        ("There is no information about this in the sources.", True),
        ("Unfortunately, none of the provided sources mention it.", True),
        ("I'm unable to answer that.", True),
        ("提供的资料中没有提到塔的高度。", True),
        ("The results do not include tax.", False),
        ("The page does not contain JavaScript. It is small [1.1].", False),
        ("The court found insufficient evidence to convict. He was freed [1.1].", False),
        ("Renewable sources do not provide most power.", False),
        ("The sources do not give its age, but it is 47 m tall. [1.1]", False),
        ("It is 47 m tall [1.1]. The sources do not give its age.", False),
    ],
)
def test_a_gap_is_noticed_in_the_models_own_words(answer, is_gap):
    assert with_answer(RUN, answer).evidence_gap == is_gap
