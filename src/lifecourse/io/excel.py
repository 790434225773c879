"""Read Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from typing import Any

import pandas as pd

from lifecourse._core.column_errors import SHEET_HINT_KEY, append_hint
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values, suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, Message
from lifecourse._parsing.label_matching import LabelMatcher
from lifecourse.io.decompression import validate_expansion
from lifecourse.io.header_detection import SAMPLE_ROW_COUNT, detect_header
from lifecourse.io.read_options import ReadOptions
from lifecourse.io.table_cleaning import build_table
from lifecourse.io.type_inference import infer_column_types

_ODS_MEDIA_TYPE = "application/vnd.oasis.opendocument.spreadsheet"
_COVER_SHEET_NAME = re.compile(
    r"read ?_?me|notes?|cover( ?(sheet|page))?|title|about|info|contents|instructions",
    re.IGNORECASE,
)


def read_workbook(options: ReadOptions) -> pd.DataFrame:
    """Read one sheet. Numbers, dates and booleans keep their values; only text is parsed."""
    with _open_workbook(options) as workbook:
        if options.sheet is None:
            sheet, other_names = _select_default_sheet(workbook)
        else:
            sheet = _load_sheet(workbook, _find_sheet_name(workbook.sheet_names, options.sheet))
            other_names = []
    if not other_names:
        return _read_sheet(sheet, options)
    name = format_value(sheet.name)
    others = format_values(other_names, max_count=12)
    hint = Message(
        t"Read the sheet {name}, not {others}. To read another, set {Argument('sheet')}."
    )
    options.notes.append(hint)
    try:
        table = _read_sheet(sheet, options)
        if table.empty or (table.shape[1] == 1 and _COVER_SHEET_NAME.fullmatch(sheet.name)):
            raise InputError(f"The first sheet with content in {options.path} has no table.")
    except InputError as error:
        append_hint(error, hint)
        raise
    table.attrs[SHEET_HINT_KEY] = hint
    return table


def _open_workbook(options: ReadOptions) -> Any:
    from python_calamine import CalamineWorkbook

    path = options.content_path
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size_by_name = {member.filename: member.file_size for member in archive.infolist()}
        validate_expansion(sum(size_by_name.values()), options.path.stat().st_size, options.path)
        if path.suffix.lower() == ".ods" and "mimetype" not in size_by_name:
            # OpenDocument only recommends this entry, but calamine requires it.
            content = io.BytesIO(path.read_bytes())
            with zipfile.ZipFile(content, "a") as archive:
                archive.writestr("mimetype", _ODS_MEDIA_TYPE)
            content.seek(0)
            return CalamineWorkbook.from_filelike(content)
    return CalamineWorkbook.from_path(path)


def _load_sheet(workbook: Any, name: str) -> Any:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _select_default_sheet(workbook: Any) -> tuple[Any, list[str]]:
    """Return the first sheet with content, visible if possible, and the others' names."""
    from python_calamine import SheetVisibleEnum

    visible_first = sorted(
        workbook.sheets_metadata, key=lambda metadata: metadata.visible != SheetVisibleEnum.Visible
    )
    sheets = (_load_sheet(workbook, metadata.name) for metadata in visible_first)
    nonempty_sheets = (sheet for sheet in sheets if sheet.height)
    first_sheet = next(nonempty_sheets, None) or _load_sheet(workbook, workbook.sheet_names[0])
    return first_sheet, [sheet.name for sheet in nonempty_sheets]


def _find_sheet_name(names: list[str], sheet: str | int) -> str:
    """Match `sheet` by name, ignoring letter case, or else by number from 1."""
    index = LabelMatcher(names).find_index(sheet)
    if index is None:
        index = LabelMatcher(range(1, len(names) + 1)).find_index(sheet)
    if index is None:
        raise InputError(
            t"{Argument('sheet', sheet)} is not in the workbook.", hint=suggest_choice(sheet, names)
        )
    return names[index]


def _read_sheet(sheet: Any, options: ReadOptions) -> pd.DataFrame:
    # calamine omits the empty rows at the top, which `header_row` counts.
    top_row_index = sheet.start[0] if sheet.start else 0
    rows = [[]] * top_row_index + sheet.to_python()
    sample_size = max(top_row_index, options.header_row or 0) + SAMPLE_ROW_COUNT
    sample = [[format_label(cell) for cell in row] for row in rows[:sample_size]]
    header = detect_header(sample, options)
    body = pd.DataFrame(rows[header.body_index :], dtype=object)
    table = build_table(body, header.names, options)
    return infer_column_types(table, options, default_decimal_mark=None, has_typed_cells=True)
