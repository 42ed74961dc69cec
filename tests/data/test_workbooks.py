"""Workbooks, written by another library than the one that reads them."""

import zipfile
from datetime import date, datetime, time
from pathlib import Path

import pytest
import xlsxwriter
from support import frame_of, write

import tarsbench
from tarsbench import TarsbenchError, load_dataset
from tarsbench.core import files
from tarsbench.data.io.id_lists import read_id_table
from tarsbench.data.spec import Reading

HEADER = ["Customer ID", "SKU", "Stars", "Order Date"]
ROWS = [[17850, "007", 4.5, datetime(2021, 3, 14, 9, 30)], ["ann", 4006381333931, 2, date(2021, 4, 2)]]
AS_CSV = "user,item,rating,time\n17850,007,4.5,2021-03-14 09:30\nann,4006381333931,2,2021-04-02 00:00\n"
PRODUCTS = [["SKU", "Product Name"], ["007", "Spy Glass"], [4006381333931, "Pen"]]
SAME = {
    "plain": {"Orders": [HEADER, *ROWS]},
    "no header": {"Orders": ROWS},
    "titles and gaps": {"Orders": [["Orders"], ["Exported", date(2021, 5, 1)], [], HEADER, [], *ROWS, [" "]]},
    "indented": {"Orders": [[], *([None, *row] for row in ROWS)]},
    "header again": {"Orders": [HEADER, ROWS[0], HEADER, ROWS[1]]},
    "other sheets": {"Notes": [["Read me"]], "Empty": [], "Products": PRODUCTS, "Orders": [HEADER, *ROWS]},
    "date and time": {
        "Orders": [
            ["user", "item", "rating", "date", "time"],
            [*ROWS[0][:3], date(2021, 3, 14), time(9, 30)],
            [*ROWS[1], time(0, 0)],
        ]
    },
}


def workbook(sheets, change=lambda sheet, book: None):
    """`change` is given the last sheet."""
    with xlsxwriter.Workbook("shop.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        change(sheet, book)
    return "shop.xlsx"


@pytest.mark.parametrize("kind", SAME)
def test_reads_like_the_same_rows_as_text(kind):
    found = load_dataset(workbook(SAME[kind]), time_zone="Europe/Paris")
    assert found.checksum == load_dataset(write("r.csv", AS_CSV), time_zone="Europe/Paris").checksum


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["bo", 7, "four", date(2021, 4, 2)], "the rating 'four'"),
        (["bo", None, 4, date(2021, 4, 2)], "the item is empty"),
        (["bo", date(2021, 3, 14), 4, date(2021, 4, 2)], "the id '2021-03-14' in 'SKU' is stored as a date"),
        ([1234567890123456789, 7, 4, date(2021, 4, 2)], "the id .* only 15 digits"),
    ],
)
def test_a_fault_names_its_sheet_and_row(row, words):
    with pytest.raises(TarsbenchError, match=rf"^shop\.xlsx, sheet 'Orders', row 6: {words}"):
        load_dataset(workbook({"Orders": [[], HEADER, *ROWS, [], row]}))


def test_of_several_sheets_of_orders_one_is_named_or_visible():
    sheets = {"2021": [HEADER, *ROWS], "2022": [HEADER, *ROWS[::-1]]}
    with pytest.raises(TarsbenchError, match=r"several tables \('2021', '2022'\).*sheet=2021"):
        load_dataset(workbook(sheets))
    with pytest.raises(TarsbenchError, match="sheet: unknown sheet 'x'; valid: 2021, 2022"):
        load_dataset("shop.xlsx", sheet="x")
    assert list(load_dataset("shop.xlsx", sheet=2022).ratings.value) == [2, 4.5]
    workbook(sheets, lambda sheet, book: sheet.hide())
    assert list(load_dataset("shop.xlsx").ratings.value) == [4.5, 2]


def test_one_workbook_holds_the_orders_the_tables_and_the_queries():
    customers = [["Customer ID", "Town"], [17850, "Leeds"]]
    path = workbook({"Orders": [HEADER, *ROWS], "Customers": customers, "Products": PRODUCTS})
    events = load_dataset(path, users=path, items=path).events
    assert list(events.users.attributes["town"]) == ["Leeds", ""]
    assert list(events.items.attributes["title"]) == ["Spy Glass", "Pen"]
    assert list(tarsbench.train(path, "mean").predict(path).item) == ["007", "4006381333931"]


@pytest.mark.parametrize(
    "rows", [[[7], ["x"]], [["SKU"], [7], ["x"]], [["Name", "SKU"], ["a", 7], ["b", "x"]]]
)
def test_a_sheet_may_be_a_list_of_ids(rows):
    assert read_id_table(Path(workbook({"Stock": rows})), "item", Reading(), ()) == {"item": ["7", "x"]}


def test_a_merged_cell_counts_for_each_of_its_rows():
    path = workbook(SAME["plain"], lambda sheet, book: sheet.merge_range("A2:A3", 17850))
    assert list(frame_of(load_dataset(path).ratings).user) == ["17850", "17850"]


def test_zeros_that_only_a_format_shows_are_mentioned():
    assert "leading zeros" not in load_dataset(workbook(SAME["plain"])).account
    path = workbook(
        SAME["plain"], lambda sheet, book: sheet.write("A2", 7, book.add_format({"num_format": "000"}))
    )
    assert "without the leading zeros" in load_dataset(path).account


def test_a_decimal_comma_is_for_text_cells_alone():
    path = workbook({"Orders": [HEADER[:3], ["a", "x", 1.125], ["a", "y", "2,5"]]})
    assert list(load_dataset(path, decimal=",").ratings.value) == [1.125, 2.5]


def test_a_stray_cell_does_not_exhaust_the_memory():
    with pytest.raises(TarsbenchError, match=r"shop\.xlsx: .*limit"):
        load_dataset(workbook(SAME["plain"], lambda sheet, book: sheet.write(100_000, 16_000, "x")))


@pytest.mark.parametrize("is_repeated_text", [True, False])
def test_a_workbook_may_not_unpack_past_the_limit(is_repeated_text, monkeypatch):
    rows = [["x" * 30_000, item, item % 5] for item in range(100 if is_repeated_text else 2)]
    path = workbook({"Orders": [HEADER[:3], *rows]})
    if not is_repeated_text:
        with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("padding", bytes(3 << 20))
    assert len(load_dataset(path).events) == len(rows)
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(TarsbenchError, match="unpacks to more than the limit"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("header", "rows"),
    [(HEADER, ROWS), (HEADER[:2], [["ann", "tea"], ["ann", "rice"]])],
    ids=["mixed", "text"],
)
def test_workbook_rejects_continuation_sheet(header, rows):
    path = workbook({"Part 1": [header, rows[0]], "Part 2": rows[1:]})
    with pytest.raises(TarsbenchError, match=r"sheet 'Part 2' has no header.*--set 'sheet=Part 1'"):
        load_dataset(path)
    assert len(load_dataset(path, sheet="Part 1").events) == 1


@pytest.mark.parametrize(("cell", "role", "error"), [("C2", "rating", "#DIV/0!"), ("B2", "item", "#N/A")])
def test_workbook_names_error_cell(cell, role, error):
    path = workbook(SAME["plain"], lambda sheet, book: sheet.write_formula(cell, "=1/0", None, error))
    with pytest.raises(TarsbenchError, match=f"row 2: the {role} is empty .*'{error}'.*incomplete=skip"):
        load_dataset(path)
    assert list(load_dataset(path, incomplete="skip").ratings.value) == [2]
