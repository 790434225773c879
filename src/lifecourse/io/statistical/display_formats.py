"""Recognise the display formats that mark a Stata, SPSS or SAS column as a date or time."""

import re
from collections.abc import Mapping

from lifecourse.io.statistical.time_encodings import (
    DateEncoding,
    DurationEncoding,
    PeriodEncoding,
    StataWeekEncoding,
    TimeEncoding,
    TimeOfDayEncoding,
    TimestampEncoding,
)

_STATA_EPOCH = "1960-01-01"
_SAS_EPOCH = "1960-01-01"
_SPSS_EPOCH = "1582-10-14"

STATA_PERIOD_ENCODINGS = {
    "tm": PeriodEncoding("M", 12, 1960),
    "tq": PeriodEncoding("Q", 4, 1960),
    "th": PeriodEncoding("2Q", 2, 1960),
    "ty": PeriodEncoding("Y", 1, 0),
}
_STATA_ENCODINGS: dict[str, TimeEncoding] = {
    "tc": TimestampEncoding(_STATA_EPOCH, 1000),
    "tC": TimestampEncoding(_STATA_EPOCH, 1000, counts_leap_seconds=True),
    "td": DateEncoding(_STATA_EPOCH),
    "d": DateEncoding(_STATA_EPOCH),  # before Stata 10
    "tw": StataWeekEncoding(),
    # %ty stores the year itself, which stays a number like the years of any other file.
    **{
        code: time_encoding
        for code, time_encoding in STATA_PERIOD_ENCODINGS.items()
        if code != "ty"
    },
}
_STATA_FORMAT_PATTERN = re.compile(r"%-?(t.|d)(.*)")
# Only the codes for hours, minutes, seconds and a.m., with punctuation; "!" escapes a character.
_STATA_TIME_OF_DAY_PATTERN = re.compile(r"(?:[Hh]{2}|MM|mm|SS|ss|\.s+|[aA]\.?[mM]|!.|[\W_])+")

# The keys are patterns for a format's name, without its width and decimals.
_SPSS_ENCODINGS: dict[str, TimeEncoding] = {
    # WKDAY and MONTH are not listed: they display the numbers 1 to 7 and 1 to 12.
    "[AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS": TimestampEncoding(_SPSS_EPOCH),
    "TIME": TimeOfDayEncoding(),
    "[DM]TIME": DurationEncoding(),
}
_SAS_ENCODINGS: dict[str, TimeEncoding] = {
    (
        "DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|YYQZ"
        "|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|WEEKDAY"
        "|(YY)?WEEK[UVW]|([BE]|IS|ND)8601DA|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
        "|J?NENGO[A-Z]*|MINGUO|HDATE|HEBDATE"
    ): DateEncoding(_SAS_EPOCH),
    (
        "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)"
        "|([BE]|IS|ND)8601(D[NTXZ]|LX)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
    ): TimestampEncoding(_SAS_EPOCH),
    "TOD|TIMEAMPM": TimeOfDayEncoding(timestamp_encoding=TimestampEncoding(_SAS_EPOCH)),
    "TIME|HHMM|([BE]|IS|ND)8601(T[MXZ]|LZ)|NLTIME|NLTIMAP": TimeOfDayEncoding(),
    "HOUR|MMSS": DurationEncoding(),
}


def get_stata_time_encoding(display_format: str) -> TimeEncoding | None:
    """Return the encoding of a format such as "%-tdDD/NN/CCYY", or None if it is not a time.

    Business calendars (%tb) need a separate file, and generic times (%tg) have no calendar.
    """
    match = _STATA_FORMAT_PATTERN.fullmatch(display_format)
    if match is None:
        return None
    time_encoding = _STATA_ENCODINGS.get(match[1])
    if isinstance(time_encoding, TimestampEncoding) and _STATA_TIME_OF_DAY_PATTERN.fullmatch(
        match[2]
    ):
        return TimeOfDayEncoding(time_encoding.ticks_per_second, time_encoding)
    return time_encoding


def get_spss_time_encoding(display_format: str) -> TimeEncoding | None:
    """Return the encoding of a format such as "MOYR8", or None if it is not a time."""
    return _match_format_name(display_format, _SPSS_ENCODINGS)


def get_sas_time_encoding(display_format: str) -> TimeEncoding | None:
    """Return the encoding of a format such as "E8601DT19.3", or None if it is not a time."""
    return _match_format_name(display_format, _SAS_ENCODINGS)


def _match_format_name(
    display_format: str, time_encodings: Mapping[str, TimeEncoding]
) -> TimeEncoding | None:
    name = display_format.upper().rstrip("0123456789. ")
    return next(
        (
            time_encoding
            for pattern, time_encoding in time_encodings.items()
            if re.fullmatch(pattern, name)
        ),
        None,
    )
