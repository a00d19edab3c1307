import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.errors import ModelFailed
from citewell.evidence.documents.sql_process import number_in
from citewell.question.parse import parse_request
from citewell.retrieval import CHOOSE, FIND, OPEN

REGIONS = ["North", "South", "East", "West"]
HIGHEST = "Which region had the highest revenue?"
BY_REGION = "SELECT region, SUM(revenue) AS revenue FROM sales GROUP BY region ORDER BY 2 DESC"


def sales(count, spell=str, separator=","):
    """A CSV, and each region's revenue."""
    chance = random.Random(count)
    rows = [(10_000 + number, chance.choice(REGIONS), chance.randint(500, 9000)) for number in range(count)]
    totals = Counter()
    for _, region, revenue in rows:
        totals[region] += revenue
    lines = [
        ("Order", "Region", "Revenue"),
        *((str(n), region, spell(revenue)) for n, region, revenue in rows),
    ]
    return "\n".join(map(separator.join, lines)), totals


def result_rows(totals):
    return "\n".join(f"| {region} | {total} |" for region, total in totals.most_common())


@pytest.mark.parametrize("count", [8, 300, 5000])
async def test_the_models_query_runs_on_all_rows_and_is_the_evidence(ask, count):
    table, totals = sales(count)
    asked = await ask(HIGHEST, {"sales.csv": table}, query=f"Here it is:\n```sql\n{BY_REGION};\n```")

    [result] = [chunk for chunk in asked.run.chunks if BY_REGION in chunk.text]
    assert result_rows(totals) in result.text
    assert f"all {count:,} rows of sales.csv" in result.text
    assert f"has {count:,} rows. Its columns are: Order, Region, Revenue." in asked.evidence
    assert asked.shares == [pytest.approx(1, abs=0.001)]
    assert asked.run.warnings == []


@pytest.mark.parametrize(
    "spell", [lambda n: f"${n:,}.00", lambda n: f"{n:,}".replace(",", ".") + ",00 €", lambda n: f"USD {n:,}"]
)
async def test_numbers_are_summed_however_they_are_shown(ask, spell):
    table, totals = sales(60, spell, ";")

    assert result_rows(totals) in (await ask(HIGHEST, {"sales.csv": table}, query=BY_REGION)).evidence


async def test_a_total_row_is_not_counted_and_a_cell_that_is_no_number_is_named(ask):
    table, totals = sales(40)
    table += f"\n1,West,pending\n,Total,{totals.total()}"
    asked = await ask("What is the revenue?", {"sales.csv": table}, query="SELECT SUM(revenue) FROM sales")

    assert f"| --- |\n| {totals.total()} |" in asked.evidence
    assert "are no numbers count as empty: 1, like 'pending'" in asked.evidence
    assert f"sums of others were left out: 1, like 'Total {totals.total()}'" in asked.evidence


@pytest.mark.parametrize(
    "rows",
    [
        'Oslo,"1,200"\nKiel,３４',
        'Oslo,"1,200"\nKiel,34\nRiga,n/a\nHull,n/a',
        'Oslo,"1,200"\nKiel,34\nRiga,about 7',
        'Oslo,"1,200"\nKiel,34\nTotal:,1234',
        ",t\nOslo,1200\nKiel,٣٤",
        'Oslo,"1,200 kg"\nKiel,34 kg',
        "Total,1234\nOslo,1200\nKiel,34",
        "Oslo,1200\nKiel,34\nTotal,1234\nSource: the ports",
        "Oslo,1200\nKiel,34\nTotal,1235",
        "Oslo,1000\nBodø,200\nNorth total,1200\nKiel,34\nSubtotal,34\nGrand Total,1234",
        "Oslo,1000\nKiel,200\nRiga,34\nYhteensä,1234",
        "Shell,1000\nTotal,200\nEni,34",
    ],
)
async def test_a_short_table_is_summed_however_it_was_typed(ask, rows):
    query = f"SELECT SUM({'cargo_t' if rows[0] == ',' else 'cargo'}) FROM ports"
    asked = await ask("How much cargo is there?", {"ports.csv": f"port,cargo\n{rows}"}, query=query)

    assert "| --- |\n| 1234 |" in asked.evidence


@pytest.mark.parametrize(
    ("rows", "query", "expected"),
    [
        ("a,1,10\nb,1,20\nc,2,30\nd,4,45", "SELECT COUNT(*) FROM t", "| 4 |"),
        ("a,2026,10\nColgate Total,2026,20\nb,2026,\nTotal Care,2026,5", "SELECT SUM(y) FROM t", "| 35 |"),
        ("a,1,-10\nb,2,-20\nTotal,1.5,-30", "SELECT SUM(y) FROM t", "| -30 |"),
        ("a,1,10\nname,x,y\nb,2,20", "SELECT COUNT(*) FROM t", "| 2 |"),
        ("a,1,10\nb,2,20\nTotal,3,30", "SELECT y FROM t WHERE name = 'Total'", "| 30 |"),
        ("a,1,10\nb,2,20\nTotal,7,70", "SELECT SUM(y) FROM t", "were not shown to be one, were kept: 1"),
        ("a,1,10\nb,2,20\nGrand Total,3,30", "SELECT SUM(y) FROM t WHERE name != 'Total'", "| 30 |"),
        ("a,1,10\nb,2,20\nTotal,3,30", "SELECT 'Total', SUM(y) FROM t", "| Total | 30 |"),
        ("a,1,10\nb,2,20\nTotal cost,3,30", "SELECT y FROM t WHERE name LIKE 'total%'", "| 30 |"),
        ("a,1,10\nb,2,20\nTotal,3,30", "SELECT SUM(y) FROM t WHERE name IN ('a', 'Total')", "names them"),
        (
            "a,1,10\nb,2,20\nSubtotal,3,30\nTotal,3,30",
            "SELECT SUM(CASE WHEN name = 'Total' THEN 0 ELSE y END) FROM t",
            "| 30 |",
        ),
        ("Rent,,900\nRent paid as lump sum,,900\nFood,,35", "SELECT SUM(y) FROM t", "| 1835 |"),
        ("Noodles,1,12\nDim sum,1,12", "SELECT SUM(y) FROM t", "| 24 |"),
        ("Noodles,,12\nDim sum,,12\nRice,,5\nTotal,,29", "SELECT SUM(y) FROM t", "| 29 |"),
        ("Noodles,,12\nDim sum,,12\nRice,,5\nTotal due,,29", "SELECT SUM(y) FROM t", "| 29 |"),
        ("Noodles,1,12\nTotal,1,12", "SELECT SUM(y) FROM t", "| 12 |"),
        ("a,1,10 USD\nb,2,20 EUR", "SELECT SUM(y) FROM t", "y mixes EUR and USD"),
        ("a,1,US$10\nb,2,CA$20", "SELECT SUM(y) FROM t", "y mixes CA$ and US$"),
        pytest.param(
            "a,1,$10\n" * 2001 + "b,2,€20\nc,3,$5",
            "SELECT SUM(y) FROM t",
            "y mixes $ and €",
            id="one in many",
        ),
        ("a,123456789012345679,1\nb,,2", "SELECT MAX(x) FROM t", "| 123456789012345679 |"),
        ("a,1,$10\nb,2,€20", "SELECT SUM(y) FROM t", "y mixes $ and €, which were not converted"),
        ("a,1,3 GB\nb,2,500 MB", "SELECT SUM(y) FROM t", "the column y holds text, which cannot be added"),
    ],
)
async def test_a_result_is_right_or_says_why_it_may_not_be(ask, rows, query, expected):
    asked = await ask("What is the revenue?", {"t.csv": f"name,x,y\n{rows}"}, query=query)

    assert expected in " ".join([asked.run.passages[0].text, *asked.run.warnings])


async def test_a_column_called_total_does_not_keep_the_total_row(ask):
    rows = "".join(f"part {number},{10 * number}\n" for number in range(1, 13))
    asked = await ask("What is the total?", {"t.csv": f"Item,Total\n{rows}Total,780"}, has_model=False)

    assert "| total | 12 | 780 | 10 | 120 |" in asked.evidence


async def test_each_statement_sees_only_the_totals_that_it_looks_up(ask):
    query = "SELECT SUM(y) AS added FROM t; SELECT y AS stated FROM t WHERE name = 'Total'"
    asked = await ask("What is the revenue?", {"t.csv": "name,y\na,100\nb,200\nTotal,301"}, query=query)

    assert "| added |\n| --- |\n| 300 |" in asked.evidence
    assert "| stated |\n| --- |\n| 301 |" in asked.evidence


@pytest.mark.parametrize("seed", range(6))
async def test_subtotals_change_no_sum_above_or_below_their_rows(ask, seed):
    chance, lines, total = random.Random(seed), [], 0
    for region in REGIONS:
        group = [(chance.randint(1, 9), chance.randint(-200, 900)) for _ in range(chance.randint(1, 5))]
        units, revenue = map(sum, zip(*group, strict=True))
        rows = [f"{region},{one},{other}" for one, other in group]
        rows.insert(len(rows) * (seed % 2), f"{region} total,{units},{revenue}")
        lines, total = lines + rows, total + revenue
    table = "\n".join(["region,units,revenue", *lines])
    asked = await ask("What is the revenue?", {"sales.csv": table}, query="SELECT SUM(revenue) FROM sales")

    assert f"| --- |\n| {total} |" in asked.evidence


async def test_odd_headings_and_cells_stay_data(ask):
    table = 'Name,Name,"2024 ""x""); DROP",Zip\n' + 'a|b,,1,00501\n"c, d",e,2,00502\n' * 3
    query = "SELECT name, zip, SUM(column_2024_x_drop), COUNT(name_2) FROM odd GROUP BY 1"

    assert (
        "| a\\|b | 00501 | 3 | 0 |\n| c, d | 00502 | 6 | 3 |"
        in (await ask("How many has each name?", {"odd.csv": table}, query=query)).evidence
    )


async def test_a_failed_query_is_written_again_with_its_error(ask):
    table, totals = sales(50)
    asked = await ask(
        HIGHEST,
        {"sales.csv": table},
        query=lambda prompt: (
            BY_REGION if "no such column: income" in prompt else 'SELECT SUM("income") FROM sales'
        ),
    )

    assert result_rows(totals) in asked.evidence


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("WITH x AS (SELECT 1) DELETE FROM sales", "not authorized"),
        ("SELECT 1 FROM sales; ATTACH 'made.db' AS made", "not authorized"),
        ("SELECT load_extension('x') FROM sales", "not authorized"),
        ("SELECT 'West had 5 million' AS sales", "reads no table"),
        ("SELECT zeroblob(2000000000) FROM sales", "too big"),
        ("I cannot tell.", "wrote no query"),
        (ModelFailed("The model is down."), "The model is down"),
    ],
)
async def test_with_no_query_that_only_reads_the_named_columns_are_totalled(
    ask, query, cause, tmp_path_factory
):
    table, totals = sales(300)
    asked = await ask(HIGHEST, {"sales.csv": table}, query=query)

    assert cause in asked.run.warnings[0]
    assert all(f"| {total} |" in asked.evidence for total in totals.values())
    assert not (tmp_path_factory.getbasetemp() / "made.db").exists()


async def test_a_query_that_would_fill_the_memory_is_stopped(ask):
    query = "SELECT zeroblob(900000) || a.rowid FROM sales a, sales b ORDER BY random()"
    asked = await ask(
        HIGHEST, {"sales.csv": sales(300)[0]}, query=lambda prompt: "NONE" if "memory" in prompt else query
    )

    assert "That failed: it needs too much memory" in "".join(asked.prompts)


async def test_with_no_model_the_answer_shows_totals_of_all_rows(ask):
    table, totals = sales(300)
    run = (await ask(HIGHEST, {"sales.csv": table}, has_model=False)).run

    places = [run.answer.index(f"| {total} |") for _, total in totals.most_common()]
    assert places == sorted(places)
    assert "**" not in run.answer[run.answer.index("Computed on") : places[-1] + 20]


async def test_a_row_deep_in_a_long_table_is_found_and_the_rest_is_said_to_be_unread(ask):
    asked = await ask("Which region is order 14321 from?", {"sales.csv": sales(5000)[0]})

    assert "| 14321 |" in asked.evidence
    assert 0 < asked.shares[0] < 0.02
    assert "of sales.csv was read" in asked.run.warnings[0]


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["{}", "${}", "{} €", "{}%"]))
def test_a_number_reads_back_under_either_decimal_mark(number, form):
    with_point = form.format(f"{number:,}")

    assert number_in(with_point, ".") == float(number)
    assert number_in(with_point.translate(str.maketrans(".,", ",.")), ",") == float(number)


@pytest.mark.parametrize("cell", ["00501", "2024-01-05", "1.2.3", "12 March", "A4", "1,25", "10:30"])
def test_codes_and_dates_are_no_numbers(cell):
    assert number_in(cell, ".") is None


async def test_with_no_model_a_row_that_is_asked_for_comes_before_the_totals(ask):
    run = (await ask("Which region is order 10211 from?", {"sales.csv": sales(300)[0]}, has_model=False)).run

    assert "10211" in run.answer.partition("Computed on")[0]


@pytest.mark.parametrize(("other", "is_said"), [("875", True), ("8.75", False)])
async def test_a_point_that_may_part_thousands_is_not_guessed_in_silence(ask, other, is_said):
    table, query = f"Item;Revenue\nRope;1.000\nTar;{other}", "SELECT SUM(revenue) FROM sales"
    asked = await ask("What is the revenue?", {"sales.csv": table}, query=query)

    assert ("the point in 1.000 was read as a decimal point" in asked.evidence) == is_said


async def test_a_stop_word_of_the_question_names_no_row(ask):
    table, totals = sales(40)
    table += "\n1,the islands,5"
    asked = await ask("What is the revenue by region?", {"sales.csv": table}, has_model=False)

    assert asked.run.passages[0].is_computed
    assert f"| {totals['South']} |" in asked.run.passages[0].text


async def test_a_manual_in_the_folder_is_not_taken_for_a_workbook(make_context, tmp_path):
    def table(name):
        return f"## {name}\n\n| Part | Job |\n| --- | --- |\n" + "".join(
            f"| {name} valve {number} | It drains tank {number} |\n" for number in range(20)
        )

    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "pumps.md").write_text("\n".join(map(table, ["Bilge", "Ballast", "Fuel"])))
    context = make_context(folder=tmp_path / "docs", providers=["folder"])
    run = parse_request("What does bilge valve 7 drain?")
    for stage in (*FIND, *OPEN, *CHOOSE):
        run = await stage(run, context)
    assert {passage.is_computed for passage in run.passages} == {False}


async def test_a_sheet_that_a_search_also_found_does_not_lead_the_evidence(make_context, tmp_path):
    rows = "".join(f"Bilge pump part {number},Shelf {number}\n" for number in range(20))
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "stock.csv").write_text(f"Part,Place\n{rows}")
    (tmp_path / "docs" / "pumps.md").write_text("# Priming\n\nPrime the bilge pump by filling its housing.")
    context = make_context(folder=tmp_path / "docs", providers=["folder"])
    run = parse_request("How do I prime the bilge pump?")
    for stage in (*FIND, *OPEN, *CHOOSE):
        run = await stage(run, context)
    assert any(passage.is_computed for passage in run.passages)
    assert run.passages[0].url == "folder:///pumps.md"
