"""The counts that `from_spells` reports about its input."""

from dataclasses import dataclass

from lifecourse._core.formatting import format_count


@dataclass(frozen=True)
class SpellAudit:
    """Counts of the spells that `from_spells` read, extended, truncated or dropped.

    Attributes
    ----------
    spells
        Rows read.
    open
        Spells with no end, which were extended to `until`.
    cut, outside
        Spells that lay partly, or entirely, before `since` or `origin` or after `until`.
    empty
        Spells with no state or no duration.
    overlapped
        Spells that overlapped another.
    gaps
        Intervals with no state between two spells of one person.
    shared_periods
        Cells that held several states, of which `within_period` selected one.
    """

    spells: int
    open: int
    cut: int
    outside: int
    empty: int
    overlapped: int
    gaps: int
    shared_periods: int

    def format_summary(self) -> str:
        """Return the counts as one sentence."""
        return (
            f"{self.spells:,} read: {self.open:,} open, {self.cut:,} cut, {self.outside:,} outside "
            f"the window, {self.empty:,} empty, {self.overlapped:,} overlapped; "
            f"{format_count(self.gaps, 'gap')}; "
            f"{format_count(self.shared_periods, 'period')} with several states"
        )
