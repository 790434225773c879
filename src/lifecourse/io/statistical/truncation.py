"""Detect the truncated files that ReadStat would read in part, without an error.

ReadStat itself compares the rows of .sav and .sas7bdat files with the count in their headers.
"""

import mmap
import re
from typing import Literal

from lifecourse._core.errors import InputError
from lifecourse.io.read_options import ReadOptions

_XPORT_RECORD_BYTES = 80
_XPORT_HEADER = b"HEADER RECORD*******"
_STATA_HEADER_BYTES = 109
_STATA_NUMERIC_WIDTHS = {251: 1, 252: 2, 253: 4, 254: 4, 255: 8}


def get_stata_release(options: ReadOptions) -> int:
    """Return the number of the .dta format: 117 for Stata 13, 118 for Stata 14 and later."""
    with options.content_path.open("rb") as stream:
        header = stream.read(64)
    match = re.match(rb"<stata_dta><header><release>(\d+)", header)
    return int(match[1]) if match else header[0]


def validate_file_end(options: ReadOptions, row_bytes: int) -> None:
    """Raise an `InputError` if the file is truncated. `row_bytes` is the width of one row."""
    suffix = options.content_path.suffix.lower()
    with (
        options.content_path.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if suffix == ".dta":
            is_complete = _is_stata_complete(content, get_stata_release(options))
        elif suffix == ".xpt":
            is_complete = _is_xport_complete(content, row_bytes, options)
        elif suffix == ".por":
            is_complete = content[-1024:].rstrip(b"\r\n \0\x1a").endswith(b"Z")
        else:
            is_complete = True
    if not is_complete:
        raise InputError(
            f"{options.path} is truncated: it ends within its data or value labels.",
            hint="Copy or download the file again.",
        )


def _is_stata_complete(content: mmap.mmap, release: int) -> bool:
    """Check the closing tag, or in Stata 8 to 12 the lengths of the sections (`help dta`)."""
    if release >= 117:
        return content.rfind(b"</stata_dta>") >= 0
    if release < 113:
        return True
    byte_order: Literal["big", "little"] = "big" if content[1] == 1 else "little"

    def read_integer(offset: int, byte_count: int = 4) -> int:
        return int.from_bytes(content[offset : offset + byte_count], byte_order)

    column_count = read_integer(4, 2)
    column_types = content[_STATA_HEADER_BYTES : _STATA_HEADER_BYTES + column_count]
    format_bytes = 12 if release == 113 else 49
    # Each column has a type, a name, a sort key, a format, a value-label name and a label.
    offset = _STATA_HEADER_BYTES + column_count * (1 + 33 + 2 + format_bytes + 33 + 81) + 2
    while read_integer(offset, 1):  # expansion fields, ended by five zero bytes
        offset += 5 + read_integer(offset + 1)
    row_bytes = sum(_STATA_NUMERIC_WIDTHS.get(code, code) for code in column_types)
    offset += 5 + read_integer(6) * row_bytes
    while table_bytes := read_integer(offset):  # value-label tables, each with a 40-byte header
        offset += 40 + table_bytes
    return offset <= len(content)


def _is_xport_complete(content: mmap.mmap, row_bytes: int, options: ReadOptions) -> bool:
    """Check that the last 80-byte record is whole, and that only spaces follow the last row."""
    data_offset = content.find(_XPORT_HEADER + b"OBS") + _XPORT_RECORD_BYTES
    if content.find(_XPORT_HEADER + b"MEMB", data_offset) >= 0:
        raise InputError(
            f"{options.path} contains several SAS data sets.",
            hint="Export the one that you need to a file of its own.",
        )
    padding_bytes = (len(content) - data_offset) % max(row_bytes, 1)
    padding = content[len(content) - padding_bytes :]
    return (
        len(content) % _XPORT_RECORD_BYTES == 0
        and padding_bytes < _XPORT_RECORD_BYTES
        and not padding.strip(b" \0")
    )
