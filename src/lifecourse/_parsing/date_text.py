"""Recognize and parse one date or timestamp in text, when no format is provided.

A timestamp stands for the date that it shows: its time zone or UTC offset is never applied.
"""

import datetime
import re
from typing import NamedTuple

from lifecourse._parsing.time_labels import parse_month_name

type DaySpan = tuple[float, float]
"""The half-open interval of days since 1970 that a date or a calendar period covers."""

ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)

_EPOCH_ORDINAL = datetime.date(1970, 1, 1).toordinal()
_MAX_PACKED_YEAR = 2200  # 650101 is 1 January 65, and not January 6501
_ZONE_ABBREVIATION = r"(?:\s*(?-i:[A-Z]{1,5}|utc|z)(?![a-z/]))?"  # Z, CET
_OFFSET_AND_REGION = r"""
    (?:\s*[-+]\d\d?(?::?\d\d){0,2})?                  # +01, +0100, -03:30
    (?:\s*[\[(]?(?:[a-z]+/[-+/\w]+|(?<=[\[(])[a-z ]+)[\])]?)?  # Europe/Berlin, (CET)
"""
_TIMESTAMP_PATTERN = re.compile(
    rf"""
    (?P<date>.{{6,}}?)
    (?:
        (?:(?<=\d)[T_]|,?\s+(?:at\s+)?)(?P<colons>\d\d?:\d\d(?::\d\d(?:[.,:]\d+)?)?)
      | (?:(?<=[a-z]{{3}}\d{{4}})|(?<=[a-z]{{3}}\d\d)|(?<=[a-z]{{3}}[-/]\d{{4}}))
        :(?P<sas>\d\d?(?::\d\d){{0,2}}(?:\.\d+)?)            # 01MAR2020:00:00:00
      | (?<=\d)(?:\s+|-)(?P<dots>\d\d?\.\d\d\.\d\d(?:[.,]\d+)?)  # Oracle, Db2
      | (?<=\d{{8}})T(?P<basic>\d{{4}}(?:\d\d(?:[.,]\d+)?)?)     # 20200301T000000
    )
    (?:\s*(?P<meridiem>[ap])\.?m\b\.?)?
    {_ZONE_ABBREVIATION}
    {_OFFSET_AND_REGION}
    (?P<year>\s\d{{4}})?                              # Sun Mar 1 00:00:00 CET 2020
    {_ZONE_ABBREVIATION}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ZONED_DATE_PATTERN = re.compile(rf"({ISO_DATE_PATTERN.pattern})(?:Z|[-+]\d\d:\d\d)")
_DAY_PATTERN = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(\d\d)?|[12]\d{3}[01]\d[0-3]\d"
    r"|\d\d?[-/. ]*(?P<middle_month>[^\W\d]{3,9})[-/., ]*\d\d(\d\d)?"
    r"|(?P<leading_month>[^\W\d]{3,9})\.? \d\d?,? \d{4}"
)
_MONTH_PATTERN = re.compile(
    r"\d{4}[-/mM](?:0?[1-9]|1[0-2])|(?P<month>[^\W\d]{3,9})[-/., ]*(?:\d\d?,? )?\d\d(\d\d)?"
)
_WORD_PATTERN = re.compile(r"[^\W\d]{2,}")
_TOKEN_PATTERN = re.compile(r"\d+|[^\W\d_]+")
_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_IGNORED_TOKENS = frozenset(
    ("st", "nd", "rd", "th", "of", *_WEEKDAY_NAMES, *(name[:3] for name in _WEEKDAY_NAMES))
)
# A shape has one character for each token: Y (four digits), n (one or two), M (a month name), or
# the marker m, q, h or w. Its fields are the year, month, day, quarter, half-year, ISO week and
# ISO weekday (u); "-" skips a marker.
_FIELDS_BY_SHAPE = {
    "Y": "y", "Yn": "ym", "nY": "my", "YM": "ym", "MY": "my", "Ymn": "y-m", "Yqn": "y-q",
    "qnY": "-qy", "nqY": "q-y", "Ynn": "ymd", "YMn": "ymd", "nMY": "dmy",
    "MnY": "mdy", "Ywn": "y-w", "Ywnn": "y-wu", "Yhn": "y-h",
}  # fmt: skip
_TWO_DIGIT_YEAR_SHAPES = ("nnn", "nMn", "Mnn", "Mn", "nqn")
# Stata's weeks (2020w10) start on 1 January, whatever its weekday, so they are not ISO weeks.
_ISO_WEEK_PATTERN = re.compile(r"\d{4}-W\d\d(-\d)?")


class TimestampText(NamedTuple):
    """The date of a timestamp, and whether the timestamp has a time other than midnight."""

    date: str
    has_time_of_day: bool


def split_timestamp(text: str) -> TimestampText:
    """Remove the time and the time zone from `text`, if it has them."""
    if ":" not in text and len(text) <= 10:  # too short for a date and a time without colons
        return TimestampText(text, False)
    if match := _ZONED_DATE_PATTERN.fullmatch(text):
        return TimestampText(match[1], False)
    match = _TIMESTAMP_PATTERN.fullmatch(text)
    if not match:
        return TimestampText(text, False)
    time = match["colons"] or match["sas"] or match["dots"] or match["basic"]
    meridiem = (match["meridiem"] or "").lower()
    if meridiem == "a":
        time = time.removeprefix("12")
    has_time = meridiem == "p" or bool(time.strip("0:.,"))
    return TimestampText(match["date"] + (match["year"] or ""), has_time)


def is_day_text(text: str) -> bool:
    """Return whether `text` has the layout of a date with a day and no time; it may be invalid."""
    match = _DAY_PATTERN.fullmatch(text)
    if not match:
        return False
    month_name = match["middle_month"] or match["leading_month"]
    return not month_name or bool(parse_month_name(month_name))


def is_date_text(text: str) -> bool:
    """Return whether `text` has the layout of a month, a date or a timestamp, and is no number."""
    date = split_timestamp(text.strip()).date
    if match := _MONTH_PATTERN.fullmatch(date):
        return not match["month"] or bool(parse_month_name(match["month"]))
    return not date.isdigit() and is_day_text(date)


def is_name_text(text: str) -> bool:
    """Return whether `text` cannot be a time, like "born" or "wave5" and unlike "May 2020"."""
    if not any(map(str.isdigit, text)):
        return True
    word = _WORD_PATTERN.match(text)
    return bool(word and not parse_month_name(word[0]) and word[0].lower() not in _IGNORED_TOKENS)


def has_two_digit_year(text: str) -> bool:
    """Return whether `text` has the layout of a date whose year has no century."""
    date = split_timestamp(text).date
    if len(date) == 6 and date.isdigit():
        return int(date[:4]) > _MAX_PACKED_YEAR
    return _get_shape(_tokenize(date)) in _TWO_DIGIT_YEAR_SHAPES


def parse_date(text: str, *, day_first: bool) -> DaySpan:
    """Return the days that a date or a period covers, or raise `ValueError`.

    `text` has no time of day. `day_first` applies only to dates such as 01/02/2020.
    """
    tokens = _tokenize(text)
    if len(tokens) == 1 and len(tokens[0]) in (6, 8, 14):
        tokens = _unpack_digits(tokens[0])
    shape = _get_shape(tokens)
    if shape == "nnY":
        field_names = "dmy" if day_first else "mdy"
    elif shape in _FIELDS_BY_SHAPE and ("w" not in shape or _ISO_WEEK_PATTERN.fullmatch(text)):
        field_names = _FIELDS_BY_SHAPE[shape]
    else:
        raise ValueError(f"unknown date layout: {text!r}")
    values = (int(token) if token.isdigit() else parse_month_name(token) or 0 for token in tokens)
    fields = dict(zip(field_names, values, strict=True))
    year = fields["y"]
    if "d" in fields:
        return make_day_span(datetime.date(year, fields["m"], fields["d"]))
    if "w" in fields:
        date = datetime.date.fromisocalendar(year, fields["w"], fields.get("u", 1))
        return make_day_span(date, 1 if "u" in fields else 7)
    for field_name, month_count in (("m", 1), ("q", 3), ("h", 6)):
        if field_name in fields:
            return make_month_span(year, month_count * (fields[field_name] - 1) + 1, month_count)
    return make_month_span(year, 1, 12)


def make_day_span(date: datetime.date, day_count: int = 1) -> DaySpan:
    """Return the span of `day_count` days from `date`. An aware datetime keeps its local date."""
    start = date.toordinal() - _EPOCH_ORDINAL
    return start, start + day_count


def make_month_span(year: int, month: int, month_count: int) -> DaySpan:
    """Return the span of `month_count` months from `month`, all of which are in `year`."""
    start = datetime.date(year, month, 1)
    if month + month_count > 12:
        day_count = (datetime.date(year, 12, 31) - start).days + 1
    else:
        day_count = (datetime.date(year, month + month_count, 1) - start).days
    return make_day_span(start, day_count)


def _tokenize(text: str) -> list[str]:
    return [token for token in _TOKEN_PATTERN.findall(text.lower()) if token not in _IGNORED_TOKENS]


def _unpack_digits(digits: str) -> list[str]:
    """Split YYYYMM, YYYYMMDD or YYYYMMDDhhmmss into the tokens of its date."""
    if len(digits) > 6:
        return [digits[:4], digits[4:6], digits[6:8]]
    if _MAX_PACKED_YEAR < int(digits[:4]) < 9999:
        raise ValueError(f"implausible year: {digits!r}")
    return [digits[:4], digits[4:]]


def _get_shape(tokens: list[str]) -> str:
    return "".join(map(_classify_token, tokens))


def _classify_token(token: str) -> str:
    if token.isdigit():
        return {1: "n", 2: "n", 4: "Y"}.get(len(token), "?")
    if token in ("m", "q", "h", "w"):
        return token
    return "M" if parse_month_name(token) else "?"
