"""Validate a `strftime` format, derive its precision, and parse dates with it."""

import datetime
import functools
import locale
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._parsing.date_text import DaySpan, make_day_span, make_month_span, split_timestamp

# Padding flags and the modifiers E and O do not affect parsing. %1900y is an extension.
_DIRECTIVE_PATTERN = re.compile(r"%(?:(?P<first_year>[12]\d{3})y|[-_0^#:]*\d*[EO]?(?P<code>.?))")
_EXPANSIONS = {
    "F": "%Y-%m-%d", "D": "%m/%d/%y", "v": "%d-%b-%Y", "x": "%m/%d/%y",
    "c": "%a %b %d %H:%M:%S %Y", "T": "%H:%M:%S", "X": "%H:%M:%S", "R": "%H:%M",
    "r": "%I:%M:%S %p", "e": "%d", "h": "%b", "k": "%H", "l": "%I", "P": "%p", "n": " ", "t": " ",
}  # fmt: skip
_LOCALE_ITEMS = {"x": "D_FMT", "c": "D_T_FMT"}
_TIME_CODES = "HIMSfpzZ"
_WEEKDAY_CODES = frozenset("aAuw")
_WEEK_CODES = frozenset("UVW")
_MONTH_CODES = frozenset("mbB")
_YEAR_CODES = frozenset("YyG")
_SUPPORTED_CODES = {
    *"dj%",
    *_TIME_CODES,
    *_WEEKDAY_CODES,
    *_WEEK_CODES,
    *_MONTH_CODES,
    *_YEAR_CODES,
}
_TIME_FIELDS_PATTERN = re.compile(rf"(?<!%)(?:[^%]*%[{_TIME_CODES}])+(?:[^%]*$)?")
_PACKED_PATTERN = re.compile(r"%[dmy](?:%[dmyYj])+")
_DIGIT_COUNTS = {"d": 2, "m": 2, "y": 2, "j": 3, "Y": 4}


@dataclass(frozen=True)
class DateFormat:
    """A `strftime` format that determines a day, a week, a month or a year.

    Attributes
    ----------
    pattern
        The format, with composite directives such as %F expanded.
    date_pattern
        `pattern` without the directives of the time and the time zone.
    codes
        The letter of each directive in `pattern`.
    first_year
        The first of the 100 years that a two-digit year lies in, as stated by %1900y; or None.
    digit_count
        The length of a date such as 010320, which loses its leading zeros in a numeric column.
        0 for other formats.
    """

    pattern: str
    date_pattern: str
    codes: frozenset[str]
    first_year: int | None
    digit_count: int

    @classmethod
    def from_text(cls, date_format: str) -> Self:
        """Compile `date_format`, or raise `InputError` if it does not determine a period."""
        pattern = _DIRECTIVE_PATTERN.sub(_expand_directive, date_format)
        codes = re.findall("%(.?)", pattern)
        if problem := _find_problem(codes):
            cause, hint = problem
            raise InputError(t"{Argument('date_format', date_format)} {cause}.", hint=hint)
        first_years = [int(year) for year, _ in _DIRECTIVE_PATTERN.findall(date_format) if year]
        is_packed = _PACKED_PATTERN.fullmatch(pattern)
        return cls(
            pattern=pattern,
            date_pattern=_TIME_FIELDS_PATTERN.sub("", pattern).strip(),
            codes=frozenset(codes),
            first_year=first_years[0] if first_years else None,
            digit_count=sum(_DIGIT_COUNTS[code] for code in codes) if is_packed else 0,
        )

    @property
    def infers_century(self) -> bool:
        """Whether the year has two digits and no stated century, so that it is 1969 to 2068."""
        return "y" in self.codes and self.first_year is None

    def parse(self, text: str) -> DaySpan:
        """Return the days that `text` covers, or raise `ValueError`."""
        if text.isdigit():
            text = text.zfill(self.digit_count)
        # strptime rejects many time zones and fractions of a second, and only the date is needed.
        date_text = split_timestamp(text).date
        try:
            return self._parse_date(date_text)
        except ValueError:
            if (date_text, self.date_pattern) == (text, self.pattern):
                raise
            return self._parse_with(text, self.pattern)

    @functools.cached_property
    def _parse_date(self) -> Callable[[str], DaySpan]:
        """A cached parser of `date_pattern`, since many timestamps share a date."""
        return functools.cache(functools.partial(self._parse_with, pattern=self.date_pattern))

    def _parse_with(self, text: str, pattern: str) -> DaySpan:
        has_week = bool(self.codes & _WEEK_CODES)
        has_week_precision = has_week and not self.codes & _WEEKDAY_CODES
        if has_week_precision:  # strptime ignores a week that has no weekday
            text += " 1"
            pattern += " %u"
        fields = time.strptime(text, pattern)
        date = datetime.date(*fields[:3])
        if "j" in self.codes and date.timetuple().tm_yday != fields.tm_yday:
            raise ValueError(f"the year has no day {fields.tm_yday}")
        if self.first_year is not None:
            year = self.first_year + (date.year - self.first_year) % 100
            if "j" in self.codes:
                date = datetime.date(year, 1, 1) + datetime.timedelta(fields.tm_yday - 1)
            else:
                date = date.replace(year=year)
        if has_week or self.codes & {"d", "j"}:
            return make_day_span(date, 7 if has_week_precision else 1)
        return make_month_span(date.year, date.month, 1 if self.codes & _MONTH_CODES else 12)


def _expand_directive(match: re.Match[str]) -> str:
    code = "y" if match["first_year"] else match["code"]
    if code in _LOCALE_ITEMS and hasattr(locale, "nl_langinfo"):
        local_format = locale.nl_langinfo(getattr(locale, _LOCALE_ITEMS[code]))
        return _DIRECTIVE_PATTERN.sub(_expand_directive, local_format)
    return _EXPANSIONS.get(code, f"%{code}")


def _find_problem(code_list: list[str]) -> tuple[str, str] | None:
    """Return the cause and the hint if these directives do not determine a period."""
    codes = set(code_list)
    has_weekday = bool(codes & _WEEKDAY_CODES)
    has_week = bool(codes & _WEEK_CODES)
    if "s" in codes:
        return (
            "counts seconds in UTC, so the local date is unknown",
            "Convert the column to dates in its time zone first.",
        )
    if unsupported := sorted(codes - _SUPPORTED_CODES):
        return (
            f"has the directive %{unsupported[0]}, which is not supported",
            "Use %Y for the year, %m or %b for the month, and %d for the day.",
        )
    if repeated := [code for code in code_list if code != "%" and code_list.count(code) > 1]:
        return f"has the directive %{repeated[0]} twice", "Use each directive once."
    if len(codes & _YEAR_CODES) != 1:
        return "must have exactly one year", "Use %Y for a four-digit year."
    if ("G" in codes) != ("V" in codes):
        return "has only one of the ISO year %G and the ISO week %V", "Use both, or neither."
    if has_week and codes & {"d", "j", "y", *_MONTH_CODES}:
        return (
            "combines a week number with a month, a day or a two-digit year",
            "A week needs a four-digit year, and may have a weekday.",
        )
    if "U" in codes and not has_weekday:
        return (
            "has weeks that start on Sunday, but weeks are counted from Monday",
            "Add a weekday to the dates and to the format.",
        )
    if "d" in codes and not codes & {"j", *_MONTH_CODES}:
        return "has a day but no month", "Use %m for the month; %M is the minute."
    if has_weekday and not has_week and not codes & {"d", "j"}:
        return "has a weekday but no week or day", "Add %d for the day of the month."
    if "M" in codes and not codes & {"H", "I"}:
        return "has a minute but no hour", "Use %m for the month; %M is the minute."
    return None
