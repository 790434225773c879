import csv

import openpyxl
import pytest

import lifecourse as lc


@pytest.fixture
def read_content(tmp_path):
    """Return a function that saves text or bytes as a file and reads it."""

    def save_and_read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return lc.read_table(tmp_path / name, **options)

    return save_and_read


@pytest.fixture
def write_workbook(tmp_path):
    """Return a function that saves a workbook, from the rows of each sheet by its name."""

    def save_sheets(**rows_by_sheet):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in rows_by_sheet.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save_sheets


@pytest.fixture(params=["csv", "padded csv", "xlsx"])
def write_rows(request, tmp_path, write_workbook):
    """Return a function that saves rows in each format that has a header row."""

    def save_rows(rows):
        if request.param == "xlsx":
            return write_workbook(Data=rows)
        column_count = max(map(len, rows)) if request.param == "padded csv" else 0
        with (tmp_path / "data.csv").open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(row + [""] * (column_count - len(row)) for row in rows)
        return tmp_path / "data.csv"

    return save_rows
