"""Access the objects in the parse tree of an R file.

rdata's own converter converts the whole tree at once, so one unsupported column, attribute or
object would make the file unreadable. Here each is converted only when it is requested.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lifecourse._core.typing import FloatArray
from lifecourse.io.statistical.text_decoding import TextDecoder, decode_windows_1252

# The flags of a string, from the section "Rest of header" of the manual "R Internals".
_LATIN1_FLAG = 1 << 2
_UTF8_FLAG = 1 << 3
_ASCII_FLAG = 1 << 6


@dataclass(frozen=True, eq=False)
class RNode:
    """An R object, which wraps an `rdata.parser.RObject`."""

    parsed: Any
    decoder: TextDecoder

    @property
    def type_name(self) -> str:
        """The storage type: "LGL", "INT", "REAL", "STR", "VEC" for a list, and so on."""
        return str(self.parsed.info.type.name)

    @cached_property
    def attributes(self) -> dict[str, RNode]:
        """The attributes by name."""
        return self._read_pairlist(self.parsed.attributes)

    @cached_property
    def classes(self) -> list[str]:
        """The class attribute; may be empty."""
        return self.get_attribute_values("class")

    def get_attribute_values(self, name: str) -> list[Any]:
        """Return the values of an atomic attribute, or an empty list if it is absent."""
        return self.attributes[name].get_values() if name in self.attributes else []

    def get_values(self) -> list[Any]:
        """Return the values of an atomic vector, with None or NaN for NA."""
        if self.type_name == "STR":
            return [self._decode_string(string) for string in self.parsed.value]
        if self.type_name in ("LGL", "INT", "REAL"):
            return list(self.parsed.value.tolist())
        return []

    def get_numbers(self) -> FloatArray:
        """Return a numeric vector with a quiet NaN for NA, which R stores as a signalling NaN."""
        numbers = np.ma.filled(np.ma.asarray(self.parsed.value).astype(np.float64), np.nan)
        return np.where(np.isnan(numbers), np.nan, numbers)

    def get_elements(self) -> list[RNode]:
        """Return the elements of a list."""
        return [self._wrap(element) for element in self.parsed.value]

    def get_named_elements(self) -> dict[str, RNode]:
        """Return the named elements of a list, or of a pairlist such as the root of an .rda."""
        if self.type_name == "VEC":
            return dict(zip(self.get_attribute_values("names"), self.get_elements(), strict=False))
        return self._read_pairlist(self.parsed)

    def _wrap(self, parsed: Any) -> RNode:
        return RNode(parsed.referenced_object or parsed, self.decoder)

    def _read_pairlist(self, pair: Any) -> dict[str, RNode]:
        elements = {}
        while pair is not None and pair.info.type.name == "LIST":
            element, next_pair = pair.value
            if pair.tag is not None:
                symbol = self._wrap(pair.tag).parsed
                elements[str(self._decode_string(symbol.value))] = self._wrap(element)
            pair = next_pair
        return elements

    def _decode_string(self, string: Any) -> str | None:
        raw: bytes | None = string.value
        if raw is None:
            return None
        if string.info.gp & (_ASCII_FLAG | _UTF8_FLAG):
            try:
                return raw.decode("utf-8")
            except UnicodeDecodeError:
                pass  # R does not validate the text that it marks as UTF-8.
        elif string.info.gp & _LATIN1_FLAG:
            return decode_windows_1252(raw)  # as R does
        return self.decoder.decode(raw)
