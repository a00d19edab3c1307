import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.question.moves import move_of
from citewell.question.parts import parts_of
from citewell.question.standalone import standalone
from citewell.question.wording import clauses, search_text

EXCHANGE = "What do Exa and Brave cost? Exa's price is $5 and Brave's is $3."
MOVES = {
    "rework": [
        "shorter",
        "as a table",
        "in German",
        "and in French?",
        "tl;dr",
        "less technical",
        "Same thing in Hungarian",
        "rephrase for a child",
        "too long",
        "Could you make that a bit more concise, please?",
        "in 3 bullet points",
        "Give me the prices in a table",
        "Rewrite it as a limerick",
        "translate that into Swahili",
        "explain it like I'm five",
        "make it snappier",
        "auf Deutsch bitte",
        "用表格",
    ],
    "acknowledge": [
        "thanks!",
        "Thank you so much",
        "ok",
        "Great, that helps",
        "👍",
        "Thanks for the quick recipe",
        "Thanks, have a nice day",
        "Thank you and have a good weekend",
        "Thanks for the recipe, looks delicious",
        "谢谢",
    ],
    "repeat": ["try again", "Retry", "Can you try that again?", "That did not work, try once more"],
    "ask": [
        "Thanks! How tall is Everest?",
        "Thanks for the prices. Does Exa have a free plan",
        "Thanks. Is it loud",
        "thanks, and in Spain",
        "Thanks for that. Now electric cars",
        "Thanks for the recipe, now vegan desserts",
        "Thanks for the tips. Best hotels in Rome",
        "thank you note examples",
        "ok, tell me more",
        "What is a table?",
        "German population",
        "table salt",
        "Put it in the fridge?",
        "json vs csv",
        "What about the French?",
        "List the moons of Mars in a table",
        "Explain this error",
        "Make it work on Windows",
        "Will it rain again?",
        "How long is it?",
        "Is it good?",
        "Why?",
    ],
}


@pytest.mark.parametrize(("move", "message"), [(move, text) for move in MOVES for text in MOVES[move]])
def test_a_message_without_a_subject_of_its_own_steers_the_conversation(move, message):
    assert move_of(message, EXCHANGE) == move


PIECES = [
    "and ",
    "it ",
    "Exa",
    " vs ",
    "? ",
    ", ",
    "in ",
    "shorter",
    "thanks",
    "Compare ",
    "please ",
    "和",
    "2020",
]
messages = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=8).map("".join)


@given(st.lists(messages.filter(str.strip), min_size=1, max_size=3))
def test_any_conversation_can_be_read(asked):
    assert standalone(asked).strip()
    assert "".join(clauses(asked[-1])) == asked[-1]
    assert len(parts_of(search_text(asked[-1]))) != 1
