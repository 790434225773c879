"""Read Stata, SPSS and SAS files through pyreadstat, with their value labels and dates."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument, Message
from lifecourse.io.read_options import ReadOptions
from lifecourse.io.statistical.display_formats import (
    get_sas_time_encoding,
    get_spss_time_encoding,
    get_stata_time_encoding,
)
from lifecourse.io.statistical.text_decoding import TextDecoder, get_codec_name, is_default_encoding
from lifecourse.io.statistical.time_encodings import TimeEncoding, convert_times
from lifecourse.io.statistical.truncation import get_stata_release, validate_file_end
from lifecourse.io.statistical.value_labels import ValueLabels, build_labelled_table


@dataclass(frozen=True)
class _ReadstatFormat:
    """The pyreadstat function that reads a format, and the parser of its display formats."""

    function_name: str
    get_time_encoding: Callable[[str], TimeEncoding | None]


_FORMATS = {
    ".dta": _ReadstatFormat("read_dta", get_stata_time_encoding),
    ".sav": _ReadstatFormat("read_sav", get_spss_time_encoding),
    ".zsav": _ReadstatFormat("read_sav", get_spss_time_encoding),
    ".por": _ReadstatFormat("read_por", get_spss_time_encoding),
    ".sas7bdat": _ReadstatFormat("read_sas7bdat", get_sas_time_encoding),
    ".xpt": _ReadstatFormat("read_xport", get_sas_time_encoding),
}
READSTAT_SUFFIXES = tuple(_FORMATS)

# Latin-1 maps each byte to one character, so Python's codecs can decode the text afterwards.
_RAW_ENCODING = "ISO-8859-1"
_FIRST_UTF8_RELEASE = 118

type _ParsedFile = tuple[pd.DataFrame, Any]
"""A table and pyreadstat's metadata."""


def read_readstat_file(options: ReadOptions) -> pd.DataFrame:
    """Read a Stata, SPSS or SAS file. Declared missing codes, such as .a, become missing values."""
    suffix = options.content_path.suffix.lower()
    table, metadata, decoder = _parse_file(options, suffix)
    validate_file_end(options, sum(metadata.variable_storage_width.values()))

    labels_by_name = metadata.variable_value_labels
    if suffix in (".sas7bdat", ".xpt"):
        labels_by_name = _read_sas_catalog(metadata.variable_to_label, options)
    columns = {}
    value_labels = {}
    for raw_name, column in table.items():
        name = _decode_value(raw_name, decoder)
        labels = labels_by_name.get(raw_name, {}) if options.labels else {}
        if suffix not in (".sas7bdat", ".xpt"):
            labels = _decode_labels(labels, decoder)
        display_format = metadata.original_variable_types[raw_name] or ""
        time_encoding = _FORMATS[suffix].get_time_encoding(display_format)
        if metadata.readstat_variable_types[raw_name] == "string":
            column = _decode_column(column, decoder)
        elif time_encoding and not (labels and column.dropna().isin(list(labels)).all()):
            column = _convert_time_column(column.rename(name), time_encoding, labels, options.notes)
            labels = {}
        elif display_format.lstrip("%-").startswith("tb"):
            options.notes.append(
                f"Kept {format_value(name)} as numbers: {display_format} is a business calendar."
            )
        columns[name] = column
        if labels:
            value_labels[name] = labels
    if decoder:
        decoder.report_guesses()
    return build_labelled_table(columns, value_labels, options)


def _parse_file(options: ReadOptions, suffix: str) -> tuple[pd.DataFrame, Any, TextDecoder | None]:
    """Return the table, its metadata, and a decoder unless ReadStat has decoded the text."""
    import pyreadstat

    # pyreadstat's own conversion of dates fails for the whole file if one value is out of range.
    parse = partial(
        getattr(pyreadstat, _FORMATS[suffix].function_name),
        options.content_path,
        disable_datetime_conversion=True,
    )
    if suffix == ".por":
        table, metadata = parse()
        _report_unreadable_text(table, metadata, options)
        return table, metadata, None
    declared_encoding = None
    try:
        if suffix != ".dta":
            declared_encoding = parse(metadataonly=True)[1].file_encoding
        elif get_stata_release(options) >= _FIRST_UTF8_RELEASE:
            declared_encoding = "utf-8"
        has_unknown_codec = declared_encoding and get_codec_name(declared_encoding) is None
        if not options.encoding and (
            has_unknown_codec or not is_default_encoding(declared_encoding)
        ):
            table, metadata = parse()
            return table, metadata, None
    except UnicodeDecodeError, pyreadstat.ReadstatError:
        pass  # An error that is not due to the encoding is raised again below.
    decoder = TextDecoder(options, declared_encoding)
    parse_raw = partial(parse, encoding=_RAW_ENCODING)
    table, metadata = _parse_raw_stata(parse_raw, options) if suffix == ".dta" else parse_raw()
    return table, metadata, decoder


def _parse_raw_stata(parse_raw: Callable[..., _ParsedFile], options: ReadOptions) -> _ParsedFile:
    """Parse with one character for each byte, also in long strings (strL).

    ReadStat decodes long strings as UTF-8 whatever the encoding, so each is read on its own.
    """
    metadata = parse_raw(metadataonly=True)[1]
    names = metadata.column_names
    long_names = [name for name in names if metadata.variable_storage_width[name] == 0]
    if not long_names:
        return parse_raw()
    short_names = [name for name in names if name not in long_names]
    columns = dict(parse_raw(usecols=short_names)[0].items()) if short_names else {}
    for name in long_names:
        try:
            column = parse_raw(usecols=[name])[0][name]
            columns[name] = column.str.encode("utf-8").str.decode(_RAW_ENCODING)
        except UnicodeDecodeError:
            if get_stata_release(options) < _FIRST_UTF8_RELEASE:  # pandas reads these as Latin-1
                columns[name] = pd.read_stata(options.content_path, columns=[name])[name]
            else:
                options.notes.append(
                    f"Skipped the column {format_value(name)}: its long text is not valid UTF-8. "
                    "Convert it with Stata's `unicode translate`."
                )
    return pd.DataFrame({name: columns[name] for name in names if name in columns}), metadata


def _report_unreadable_text(table: pd.DataFrame, metadata: Any, options: ReadOptions) -> None:
    """Name the columns of a .por file that have characters outside its own character table."""
    names = [
        name
        for name, column in table.items()
        if "\ufffd" in "".join(map(str, metadata.variable_value_labels.get(name, {}).values()))
        or (column.dtype == "str" and column.str.contains("\ufffd").any())
    ]
    if names:
        options.notes.append(
            Message(
                t"Some letters in {format_values(names)} are unreadable, and "
                t"{Argument('encoding')} does not apply to .por files. Save the file as .sav."
            )
        )


def _read_sas_catalog(format_names: dict[str, str], options: ReadOptions) -> dict[str, ValueLabels]:
    """Return the value labels by column, from a catalogue in the directory of the data file."""
    import pyreadstat

    candidates = (
        options.path.with_name(f"{options.content_path.stem}.sas7bcat"),
        options.path.with_name("formats.sas7bcat"),
    )
    path = next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None or not options.labels:
        return {}
    label_sets: Mapping[str, ValueLabels] | None = None
    if not options.encoding:
        with suppress(UnicodeDecodeError, pyreadstat.ReadstatError):
            label_sets = pyreadstat.read_sas7bcat(path)[1].value_labels
    if label_sets is None:
        decoder = TextDecoder(options, None)
        raw_sets = pyreadstat.read_sas7bcat(path, encoding=_RAW_ENCODING)[1].value_labels
        label_sets = {name: _decode_labels(labels, decoder) for name, labels in raw_sets.items()}
        decoder.report_guesses()
    return {name: label_sets[key] for name, key in format_names.items() if key in label_sets}


def _convert_time_column(
    column: pd.Series, time_encoding: TimeEncoding, labels: ValueLabels, notes: list[str]
) -> pd.Series:
    """Convert to times. A labelled negative value, such as -9 for "refused", is not a time."""
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    negative_codes = [code for code in labels if not isinstance(code, str) and code < 0]
    is_code = np.isin(numbers, negative_codes)
    if is_code.any():
        codes = [f"{code:g} = {labels[code]}" for code in np.unique(numbers[is_code])]
        notes.append(f"In {format_value(column.name)}, read {format_values(codes)} as missing.")
    return convert_times(np.where(is_code, np.nan, numbers), time_encoding, str(column.name), notes)


def _decode_value(value: Any, decoder: TextDecoder | None) -> Any:
    if decoder is None or not isinstance(value, str) or value.isascii():
        return value
    return decoder.decode(value.encode(_RAW_ENCODING))


def _decode_labels(labels: ValueLabels, decoder: TextDecoder | None) -> ValueLabels:
    return {
        _decode_value(code, decoder): _decode_value(label, decoder)
        for code, label in labels.items()
    }


def _decode_column(column: pd.Series, decoder: TextDecoder | None) -> pd.Series:
    if decoder is None:
        return column
    indices, unique_values = pd.factorize(column)
    texts = pd.array([_decode_value(text, decoder) for text in unique_values.tolist()], "str")
    return pd.Series(texts.take(indices, allow_fill=True))
