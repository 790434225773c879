"""Parse R's serialisation format with rdata, and fill two gaps in its parser.

rdata is optional, so this module is imported only when an R file is read.
"""

import bz2
import gzip
import lzma
from pathlib import Path
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType, parse_file
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZ": bz2, b"\xfd7": lzma}
_XDR_MAGIC = b"X\n"


def parse_r_file(path: Path) -> RData:
    """Return the parse tree of an .rds or .rda file."""
    altrep_map = {**DEFAULT_ALTREP_MAP, b"deferred_string": _expand_deferred_strings}
    try:
        return parse_file(path, altrep_constructor_dict=altrep_map, extension=path.suffix.lower())
    except NotImplementedError:
        content = path.read_bytes()
        if content[:2] in _DECOMPRESSORS:
            content = _DECOMPRESSORS[content[:2]].decompress(content)
        content = content.removeprefix(b"RDX2\n").removeprefix(b"RDX3\n")
        if not content.startswith(_XDR_MAGIC):
            raise
    body = memoryview(content)[len(_XDR_MAGIC) :]
    return _RawVectorParser(
        body, expand_altrep=True, altrep_constructor_dict=altrep_map
    ).parse_all()


def _expand_deferred_strings(state: RObject) -> Any:
    """Expand the lazy result of `as.character`, in which rdata would format NA as a number."""
    vector = state.value[0]
    numbers = np.ma.masked_invalid(vector.value)
    is_missing = np.ma.getmaskarray(numbers) & ~np.isinf(numbers.data)
    vector.value = np.where(is_missing, 0, numbers.data)
    info, strings = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    for index in np.flatnonzero(is_missing):
        strings[index].value = None
    return info, strings


class _RawVectorParser(ParserXDR):
    """Also parses raw vectors, one of which would otherwise make the whole file unreadable."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        """Parse the next object."""
        offset = self.file.tell()
        flags = self.parse_int()
        if flags & 0xFF != RObjectType.RAW.value or info_int not in (None, RObjectType.RAW.value):
            self.file.seek(offset)
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        info = parse_r_object_info(flags)
        value = self.parse_string(self.parse_int())
        attributes = None
        if info.attributes:
            attributes = self.parse_R_object(reference_list, bytecode_rep_list)
        return RObject(info=info, value=value, attributes=attributes)
