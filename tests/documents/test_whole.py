import pytest

from citewell.errors import ModelFailed
from citewell.events import Progress
from citewell.text import estimate_tokens

SUMMARISE = "Summarise this file"
CHANGED = "What changed between these two documents?"


def handbook(chapters, paragraphs=6):
    return "# Harbour handbook\n\n" + "\n\n".join(
        f"## Chapter {chapter}\n\n"
        + "\n\n".join(
            f"Berth {chapter}-{number} takes boats of up to {chapter + number} metres. "
            + "Its crew checks the ropes, the fenders and the ladders before each tide. " * 4
            for number in range(paragraphs)
        )
        for chapter in range(1, chapters + 1)
    )


def contract(*clauses):
    return "# Terms\n\n" + "\n\n".join(
        f"## {n}. {title}\n\n{text}" for n, (title, text) in enumerate(clauses, 1)
    )


CLAUSES = [
    ("Fees", "The client pays by bank transfer. The fee is 9,000 euros a month. Tax is added."),
    ("Notice", "Either side may end this contract in writing. The notice is 30 days."),
    *(
        (f"Duty {name}", f"The supplier keeps the {name} in good order, and repairs it.")
        for name in "abcdefgh"
    ),
    ("Law", "Irish law governs this contract."),
]


async def test_a_document_that_fits_is_summarised_from_all_of_it_in_one_call(ask):
    asked = await ask(SUMMARISE, {"book.md": handbook(10)})

    assert all(f"Berth {chapter}-{n} " in asked.evidence for chapter in range(1, 11) for n in range(6))
    assert not any("Take notes" in prompt for prompt in asked.prompts)
    assert (asked.shares, asked.run.warnings) == ([1], [])


@pytest.mark.parametrize(("chapters", "window"), [(60, 16_384), (250, 4096)])
async def test_a_longer_one_is_read_through_notes_that_cite_its_own_passages(ask, events, chapters, window):
    book = handbook(chapters)
    asked = await ask(SUMMARISE, {"book.md": book}, window=window)

    read = "".join(asked.prompts)
    assert all(f"Berth {chapter}-{n} " in read for chapter in range(1, chapters + 1) for n in range(6))
    assert max(map(estimate_tokens, asked.prompts)) < window * 0.8
    assert f"Noted: Berth {chapters}-5 " in asked.evidence
    assert all(chunk.text in book for chunk in asked.run.chunks)
    assert (asked.shares, asked.run.warnings) == ([1], [])
    assert any(isinstance(event, Progress) and event.title == "Took notes" for event in events)


@pytest.mark.parametrize(
    "notes", [lambda prompt: ModelFailed("It is down."), lambda prompt: "Sorry, I will not."]
)
async def test_without_notes_the_model_and_the_user_are_told_how_little_was_read(ask, notes):
    asked = await ask(SUMMARISE, {"book.md": handbook(60)}, notes=notes)

    assert 0 < asked.shares[0] < 0.5
    assert f"Only {asked.shares[0]:.0%} of Harbour handbook was read for this answer." in asked.run.warnings
    assert f"only {asked.shares[0]:.0%} of this document" in asked.evidence


async def test_with_no_model_every_section_is_in_the_answer(ask):
    run = (await ask(SUMMARISE, {"book.md": handbook(25)}, has_model=False)).run

    assert all(f"Berth {chapter}-0 " in run.answer for chapter in range(1, 26))
    assert "was read for this answer" in run.warnings[0]


async def test_a_question_about_part_of_a_file_says_how_much_was_read(ask):
    asked = await ask("How long may a boat be at berth 41-3?", {"book.md": handbook(60)})

    assert "Berth 41-3 takes" in asked.evidence
    assert 0 < asked.shares[0] < 0.2
    assert "of this document" in asked.evidence


async def test_a_short_file_is_read_whole(ask):
    asked = await ask("How long may a boat be at berth 2-3?", {"book.md": handbook(3)})

    assert (asked.shares, asked.run.warnings) == ([1], [])


@pytest.mark.parametrize("has_model", [True, False])
async def test_versions_show_both_sides_of_each_difference_and_nothing_renumbered(ask, has_model):
    changed = [(title, text.replace("9,000", "9,500").replace("Irish", "Danish")) for title, text in CLAUSES]
    changed.insert(2, ("Audit", "The client may inspect the books once a year."))
    asked = await ask(CHANGED, {"a.md": contract(*CLAUSES), "b.md": contract(*changed)}, has_model=has_model)

    sides = sorted(
        (chunk.heading_path[-1].split(":")[0], chunk.url[-4:], chunk.text.splitlines()[-1])
        for chunk in asked.run.chunks
        if chunk.heading_path[-1].startswith("Difference ")
    )
    assert sides == [
        ("Difference 1", "a.md", "The fee is 9,000 euros a month."),
        ("Difference 1", "b.md", "The fee is 9,500 euros a month."),
        ("Difference 2, only in this document", "b.md", "The client may inspect the books once a year."),
        ("Difference 3", "a.md", "Irish law governs this contract."),
        ("Difference 3", "b.md", "Danish law governs this contract."),
    ]
    shown = asked.evidence if has_model else asked.run.answer
    assert all(side in shown for _, _, side in sides)
    assert "Differences: 3. All else is the same" in shown
    assert (asked.shares, asked.run.warnings) == ([1, 1], [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("- 2.5 GB", "- 3.5 GB"),
        ("- 1.1 GB", "- 5.1 GB"),
        ("## 1.1 Million users", "## 5.1 Million users"),
        ("- 1.1 GB\n- 1.2 GB", "- 5.1 GB\n- 5.2 GB"),
    ],
)
async def test_an_amount_that_opens_a_line_is_no_clause_number(ask, old, new):
    def plan(section, amount):
        clauses = f"{section}.1 Calls are free.\n\n{section}.2 So is mail."
        return f"{contract(*CLAUSES)}\n\n{clauses}\n\n{amount}\n\nThat is all."

    asked = await ask(CHANGED, {"a.md": plan(7, old), "b.md": plan(8, new)})

    assert all(part in asked.evidence for part in ("Differences: 1.", old.lstrip("# "), new.lstrip("# ")))


async def test_one_changed_row_of_a_long_table_is_found_under_its_header(ask):
    rows = "Item,Price\n" + "\n".join(f"part {number},{number * 3}" for number in range(3000))
    asked = await ask(CHANGED, {"a.csv": rows, "b.csv": rows.replace("2500,7500", "2500,7400")})

    assert "| Item | Price |\n| --- | --- |\n| part 2500 | 7400 |" in asked.evidence
    assert "Differences: 1. All else is the same" in asked.evidence


async def test_unrelated_documents_are_compared_from_all_of_each(ask):
    asked = await ask(CHANGED, {"a.md": contract(*CLAUSES), "book.md": handbook(8)})

    assert "Difference" not in asked.evidence
    assert asked.shares == [1, 1]
