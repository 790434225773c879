"""The Levenshtein measure: edit costs, length normalization and text folding."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, Literal, get_args

import numpy as np
from rapidfuzz import distance

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_number, validate_type
from lifecourse.strings._key_parsing import NUMERAL_PATTERN, TextArray
from lifecourse.strings._normalization import (
    encode_soundex,
    fold_case,
    remove_accents,
    remove_punctuation,
    to_utf8_characters,
)

type LengthNormalization = Literal["longer", "longest", "max_distance"]

_MIN_COST = 1e-4
_MAX_COST = 1e4


@dataclass(frozen=True, kw_only=True, repr=False)
class Levenshtein:
    """The minimum total cost of the edits that transform one name into another.

    An edit inserts, deletes or substitutes one character. Names are first converted to Unicode NFC,
    and whitespace is trimmed and collapsed. In SQ: `sqstrlev`.

    Parameters
    ----------
    indel
        The cost of inserting or deleting a character, from 0.0001 to 10,000.
    substitution
        The cost of substituting a character, in the same range.
    normalize
        Divide by the length of the "longer" of the two names, by that of the "longest" in the
        data, or by the "max_distance" that names of those two lengths can have.
    ignore_case, ignore_accents, ignore_punctuation
        Remove these differences before the comparison.
    soundex
        Compare the Soundex codes of the words.
    count
        "bytes" compares UTF-8 bytes, as SQ does, so that ü counts as two characters.
    digits
        Let `merge` match approximately on a key of dates or numbers, such as postcodes.

    References
    ----------
    Levenshtein (1966).
    """

    indel: float = 1
    substitution: float = 2
    normalize: LengthNormalization | None = None
    ignore_case: bool = False
    ignore_accents: bool = False
    ignore_punctuation: bool = False
    soundex: bool = False
    count: Literal["characters", "bytes"] = "characters"
    digits: bool = False

    def __post_init__(self) -> None:
        for parameter in ("indel", "substitution"):
            cost = getattr(self, parameter)
            if not _MIN_COST <= validate_number(parameter, cost, positive=True) <= _MAX_COST:
                raise InputError(
                    t"{Argument(parameter, cost)} must be from {_MIN_COST:g} to {_MAX_COST:,g}."
                )
        normalizations = get_args(LengthNormalization.__value__)
        validate_choice("normalize", self.normalize, (None, *normalizations))
        validate_choice("count", self.count, ("characters", "bytes"))
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(field.default, bool) and not isinstance(value, bool | np.bool_):
                raise InputError(t"{Argument(field.name, value)} must be True or False.")

    def __repr__(self) -> str:
        arguments = [
            f"{field.name}={value!r}"
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"Levenshtein({', '.join(arguments)})"

    @property
    def _effective_substitution(self) -> float:
        """The substitution cost, capped at that of a deletion and an insertion."""
        return min(self.substitution, 2 * self.indel)

    @property
    def _substitution_ratio(self) -> Fraction:
        """The substitution cost over the indel cost, whose terms serve as integer costs."""
        return Fraction(self._effective_substitution / self.indel).limit_denominator(10**9)

    @property
    def _has_lossy_folding(self) -> bool:
        """Whether different names can be at distance 0."""
        return self.ignore_case or self.ignore_accents or self.ignore_punctuation or self.soundex

    def _fold_texts(self, texts: TextArray) -> TextArray:
        """Return `texts` as they are compared. Numerals are unchanged, so that 1.5 is never 15."""
        is_enabled: dict[Callable[[str], str], bool] = {
            remove_accents: self.ignore_accents,
            fold_case: self.ignore_case,
            remove_punctuation: self.ignore_punctuation,
            encode_soundex: self.soundex,
            to_utf8_characters: self.count == "bytes",
        }
        for transform in filter(is_enabled.get, is_enabled):
            folded = [
                text if NUMERAL_PATTERN.fullmatch(text) else transform(text) for text in texts
            ]
            texts = np.array(folded, object)
        return texts

    def _compute_integer_costs(
        self, compare: Callable[..., Any], queries: TextArray, targets: TextArray
    ) -> FloatArray:
        """Return the distances under integer costs, because rapidfuzz truncates fractional ones.

        `compare` is rapidfuzz's `cdist` or `cpdist`.
        """
        ratio = self._substitution_ratio
        options: dict[str, Any]
        if ratio == 2:
            options = {"scorer": distance.Indel.distance}  # equivalent, and uses SIMD
        else:
            weights = (ratio.denominator, ratio.denominator, ratio.numerator)
            options = {
                "scorer": distance.Levenshtein.distance,
                "scorer_kwargs": {"weights": weights},
            }
        return np.asarray(compare(queries.tolist(), targets.tolist(), dtype=np.float64, **options))

    def _rescale_costs(
        self,
        costs: FloatArray,
        query_lengths: IndexArray,
        target_lengths: IndexArray,
        max_length: int,
    ) -> None:
        """Convert the result of `_compute_integer_costs` to normalized distances, in place."""
        unit = Fraction(str(float(self.indel))) / self._substitution_ratio.denominator
        divisor: Any = float(unit.denominator)
        if self.normalize:
            normalizer = self._compute_normalizer(query_lengths, target_lengths, max_length)
            divisor = np.maximum(np.rint(divisor * normalizer), 1)  # two empty names: 0 / 1
        if unit != 1 or self.normalize:
            costs *= float(unit.numerator)
            costs /= divisor

    def _compute_normalizer(
        self, query_lengths: IndexArray, target_lengths: IndexArray, max_length: int
    ) -> Any:
        """Return the divisor that `normalize` specifies for names of these lengths."""
        if self.normalize == "max_distance":
            indel_counts = np.abs(query_lengths - target_lengths)
            substitution_counts = np.minimum(query_lengths, target_lengths)
            return self.indel * indel_counts + self._effective_substitution * substitution_counts
        if self.normalize == "longer":
            return np.maximum(query_lengths, target_lengths)
        return max_length if self.normalize == "longest" else 1

    def _compute_max_indels(
        self, max_distances: FloatArray, lengths: IndexArray, max_length: int
    ) -> FloatArray:
        """Return the number of indels at which names of `lengths` reach `max_distances`."""
        # Each inserted character may raise the normalizer as well as the cost.
        normalizer = self._compute_normalizer(lengths, lengths, max_length)
        increment = self._compute_normalizer(lengths, lengths + 1, max_length) - normalizer
        net_cost = self.indel - max_distances * increment
        unbounded = np.full(len(lengths), np.inf)
        return np.divide(max_distances * normalizer, net_cost, out=unbounded, where=net_cost > 0)


DEFAULT_MEASURE = Levenshtein()


def validate_string_measure(measure: object) -> None:
    """Raise `InputError` unless `measure` is a `Levenshtein`."""
    validate_type("measure", measure, Levenshtein, "lc.strings.Levenshtein(ignore_case=True)")
