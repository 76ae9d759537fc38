"""Times to UTC. What the values leave open, a unit or whether days come first, is decided once per file."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.errors import InputError
from tocsin.core.schema import CONNECTIONS
from tocsin.core.strings import as_strings
from tocsin.readers.options import EPOCH_UNITS, SPREADSHEET_DAYS, ReadOptions
from tocsin.readers.values.dates import DayOrder, parse_dates
from tocsin.readers.values.quantities import parse_decimals

TIME = CONNECTIONS["ts"]

# The years 1980 to 2100 span less than a factor of 1,000, so a number fits them in one unit at most.
EARLIEST_US = datetime(1980, 1, 1, tzinfo=UTC).timestamp() * 1e6
LATEST_US = datetime(2100, 1, 1, tzinfo=UTC).timestamp() * 1e6
N_DECIDING_ROWS = 1_000

DAY_US = 86_400e6
SPREADSHEET_DAY_OF_1970 = 25_569
LIKELY_SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050


class TimeParser:
    """Reads the times of one file."""

    def __init__(self, options: ReadOptions, *, day_first: bool = False) -> None:
        self._options = options
        self._unit_us: float | None = None
        self._earliest_us = 0.0
        self.day_order = DayOrder(day_first)

    def observe(self, column: pl.Series, lines: pl.Series) -> None:
        """Look for dates that tell whether the day or the month comes first."""
        if (
            self._options.time_pattern is None
            and not column.dtype.is_numeric()
            and not column.dtype.is_temporal()
        ):
            self.day_order.observe(as_strings(column), lines)

    def parse(self, column: pl.Series, *, could_be_days: bool) -> pl.Series:
        if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
            return column.cast(TIME)
        if self._options.time_pattern:
            return parse_by_pattern(as_strings(column), self._options.time_pattern)
        if column.dtype.is_numeric():
            return self._from_numbers(column, could_be_days)
        text = as_strings(column)
        if (
            text.head(1).cast(pl.Float64, strict=False).count()
        ):  # then all may be numbers, which is quick to try
            numbers = text.cast(pl.Float64, strict=False)
            if numbers.null_count() == text.null_count():
                return self._from_numbers(numbers, could_be_days)
        times = parse_dates(text, self.day_order)
        if times.null_count() > text.null_count():
            numbers = parse_decimals(text.set(times.is_not_null(), None))
            times = times.fill_null(self._from_numbers(numbers, could_be_days))
        return times

    def _from_numbers(self, column: pl.Series, could_be_days: bool) -> pl.Series:
        numbers = column.cast(pl.Float64).to_numpy()
        if self._options.time_format == SPREADSHEET_DAYS:
            # A spreadsheet keeps milliseconds at best: the rest is the float's rounding.
            return self._as_times(((numbers - SPREADSHEET_DAY_OF_1970) * (DAY_US / 1e3)).round() * 1e3)
        if self._unit_us is None:
            first = numbers[np.isfinite(numbers)][:N_DECIDING_ROWS]
            if not len(first):
                return self._as_times(numbers)
            typical = float(np.sort(first)[len(first) // 2])
            self._unit_us = self._choose_unit(typical, could_be_days)
            if typical * self._unit_us >= EARLIEST_US:
                self._earliest_us = EARLIEST_US  # among real dates, a small number has lost digits
        return self._as_times(numbers * self._unit_us)

    def _choose_unit(self, typical: float, could_be_days: bool) -> float:
        if self._options.time_format:
            return EPOCH_UNITS[self._options.time_format]
        for unit_us in EPOCH_UNITS.values():
            if EARLIEST_US <= typical * unit_us < LATEST_US:
                return unit_us
        if could_be_days and LIKELY_SPREADSHEET_DAYS[0] <= typical < LIKELY_SPREADSHEET_DAYS[1]:
            raise InputError(
                f"the time {typical:.15g} could count a spreadsheet's days or seconds. "
                f"Say which with --time-format {SPREADSHEET_DAYS} or --time-format epoch."
            )
        if typical * 1e6 < EARLIEST_US:
            return 1e6  # seconds on a clock that started at zero
        raise InputError(
            f"the time {typical:.15g} is no likely date in any unit since 1970. Give --time-format: "
            f"{', '.join(EPOCH_UNITS)}, or a pattern such as '%Y%m%d%H%M%S'."
        )

    def _as_times(self, microseconds: NDArray[np.float64]) -> pl.Series:
        is_odd = ~((microseconds >= self._earliest_us) & (microseconds < LATEST_US))
        times = pl.Series(microseconds.round()).cast(pl.Int64, strict=False).cast(TIME)
        return times.set(pl.Series(is_odd), None) if is_odd.any() else times


def parse_by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    """Read times by a strftime pattern as Python spells it."""
    # polars would take .5 for five nanoseconds, and pass over a zone's name whatever it is.
    native = pattern
    for spelling, replacement in {".%f": "%.f", "%f": "%6f", "%z": "%#z", "%Z": "UTC"}.items():
        native = native.replace(spelling, replacement)
    try:
        times = text.str.strip_chars().str.to_datetime(native, time_unit="us", time_zone="UTC", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {pattern!r} cannot be used: {str(error).splitlines()[0]}") from error
    return times.set(times.dt.year() < 1900, None)  # %Y takes 26 for the year 26
