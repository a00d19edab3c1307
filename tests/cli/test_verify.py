import json

import pytest

from tests.evaluation.commands import command_in, json_lines
from tests.world import FACT, QUESTION, chunk_with

EVIDENCE = "The Orla ferry carries 60 cars. It sails every hour from dawn until dusk."
COPY = {"claim": "The Orla ferry carries 60 cars.", "evidence": EVIDENCE}


@pytest.fixture
def verify(tmp_path, world, monkeypatch, capsys):
    citewell = command_in(tmp_path, world, monkeypatch, capsys)

    def run(rows, name="claims.jsonl", **variables):
        (tmp_path / name).write_text(rows if isinstance(rows, str) else json_lines(rows))
        return citewell("verify", name, **variables)

    return run


def test_the_model_judges_each_row_and_the_order_is_kept(verify, model_home, require):
    claims = ["The ferry can take sixty cars.", COPY["claim"], "The Orla ferry carries 95 cars."] * 14
    rows = [{"id": f"c{place}", "claim": claim, "evidence": EVIDENCE} for place, claim in enumerate(claims)]
    done = verify(rows, CITEWELL_LOCAL_MODELS="true", CITEWELL_HOME=model_home)
    require("unavailable" not in done.err, done.err)

    assert [row["id"] for row in done.rows] == [row["id"] for row in rows]
    assert [row["score"] > 0.5 for row in done.rows] == [True, True, False] * 14


def test_a_repaired_answer_goes_down_a_pipe_as_it_was_repaired(
    tmp_path, world, monkeypatch, capsys, model_home, require
):
    def script(request):
        if "Correct each" in str(request["messages"]):
            return '{"fixes": [{"number": 1, "text": ""}]}'
        marker = f"[{chunk_with(FACT, request)}]"
        return f"{FACT[:-1]} {marker}. The Varn Point lighthouse was completed in 1955 {marker}."

    world.script, citewell = script, command_in(tmp_path, world, monkeypatch, capsys)
    question = json.dumps({"query": QUESTION, "repair": True})
    done = citewell("ask", question, CITEWELL_LOCAL_MODELS="true", CITEWELL_HOME=model_home)
    require("unavailable" not in done.out, done.out)

    answer, _, footer = done.out.partition("\n\n")
    assert ("47 metres" in answer, "1955" in answer) == (True, False)
    assert "Removed after checking" in footer


def test_ids_keep_their_type_and_default_to_the_rows_number(verify):
    done = verify([COPY | {"id": 7}, COPY | {"id": "007"}, COPY | {"evidence": ["\ud83d Rain.", EVIDENCE]}])

    assert [(row["id"], row["quote"]) for row in done.rows] == [(id_, COPY["claim"]) for id_ in (7, "007", 3)]


def test_whole_answers_may_stand_among_single_claims(verify):
    done = verify(
        [COPY, {"id": "a", "answer": "It sails hourly. It carries 95 cars.", "sources": [EVIDENCE]}]
    )

    assert done.rows[1]["id"] == "a"
    assert [claim["not_in_source"] for claim in done.rows[1]["claims"]] == [[], ["95"]]


def test_a_spreadsheet_is_read_too(verify):
    done = verify(f"Ferry claims;;\n\nID;Claim;Evidence\na;{COPY['claim']};{EVIDENCE}\n", "claims.CSV")

    assert [(row["id"], row["quote"]) for row in done.rows] == [("a", COPY["claim"])]


@pytest.mark.parametrize(("local_models", "said"), [("false", "switched off"), ("true", "unavailable")])
def test_a_missing_model_is_told_once_and_supports_nothing(verify, tmp_path, local_models, said):
    rows = [COPY | {"claim": "The ferry is able to take a lot of cars."}] * 2
    done = verify(rows, CITEWELL_LOCAL_MODELS=local_models, CITEWELL_VERIFIER_MODEL=tmp_path)

    assert [(row["status"], row["score"]) for row in done.rows] == [("unchecked", 0.5)] * 2
    assert done.err.count(said) == 1


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({"claim": "It floats."}, "evidence is missing"),
        ({"answer": "It floats."}, "sources is missing"),
        ({"answer": "It floats.", "sources": ["x" * 600_000] * 2}, "sources cannot be"),
        (COPY | {"claim": " "}, "claim cannot be"),
        (COPY | {"evidence": {"text": "x"}}, "evidence cannot be"),
        (COPY | {"evidence": "x" * 1_000_001}, "evidence cannot be"),
    ],
)
def test_a_bad_row_names_its_line_and_field(verify, row, fault):
    done = verify([COPY, row])

    assert (done.code, done.out) == (2, "")
    assert f"claims.jsonl, line 2: {fault}" in done.err
