"""Decode the text of a binary file whose encoding may be undeclared or declared wrongly."""

import codecs

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument, Message
from lifecourse.io.read_options import ReadOptions

# Windows-1252 leaves five bytes undefined, which are read as in Latin-1.
_WINDOWS_1252 = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]
_ESCAPED_BYTES = {0xDC00 + byte: _WINDOWS_1252[byte] for byte in range(128, 256)}
_WESTERN_CODECS = ("ascii", "cp1252", "iso8859-1")


def decode_windows_1252(raw: bytes) -> str:
    """Decode as Windows-1252, in which no byte is invalid."""
    return raw.decode("latin-1").translate(_WINDOWS_1252)


def get_codec_name(encoding: str | None) -> str | None:
    """Return Python's canonical name for `encoding`, or None if it has no such codec."""
    try:
        return codecs.lookup(encoding).name if encoding else None
    except LookupError:
        return None


def is_default_encoding(encoding: str | None) -> bool:
    """Return whether `encoding` is absent or one that programs declare whatever the text is."""
    return get_codec_name(encoding) in (None, *_WESTERN_CODECS)


class TextDecoder:
    """Decodes the strings of one file, and records those whose encoding it had to guess.

    The user's `encoding` is applied strictly. Without it, a file that declares no encoding or a
    Western one is read as UTF-8 where that is valid, and as Windows-1252 elsewhere. In any other
    declared encoding, an invalid byte is read as Windows-1252.
    """

    def __init__(self, options: ReadOptions, declared_encoding: str | None) -> None:
        if options.encoding and get_codec_name(options.encoding) is None:
            raise InputError(
                t"{Argument('encoding', options.encoding)} is not a known encoding.",
                hint=t"Use a name such as {Argument('encoding', 'cp1252')}.",
            )
        self._options = options
        self._declared_codec = get_codec_name(declared_encoding)
        self._has_default_encoding = is_default_encoding(declared_encoding)
        self._guessed_strings: dict[str, None] = {}

    def decode(self, raw: bytes) -> str:
        """Return the text of `raw`."""
        if self._options.encoding:
            return self._decode_strictly(raw, self._options.encoding)
        codec = "utf-8" if self._has_default_encoding else str(self._declared_codec)
        try:
            return raw.decode(codec)
        except UnicodeDecodeError:
            if self._has_default_encoding:
                text = decode_windows_1252(raw)
            else:
                text = raw.decode(codec, "surrogateescape").translate(_ESCAPED_BYTES)
        if self._declared_codec not in ("cp1252", "iso8859-1"):
            self._guessed_strings[text] = None
        return text

    def report_guesses(self) -> None:
        """Append a note if the encoding of any string was guessed."""
        if self._guessed_strings:
            examples = format_values(list(self._guessed_strings), max_count=3)
            self._options.notes.append(
                Message(
                    t"Read {examples} as Windows-1252. ",
                    t"If letters look wrong, set {Argument('encoding')}.",
                )
            )

    def _decode_strictly(self, raw: bytes, encoding: str) -> str:
        try:
            return raw.decode(encoding)
        except UnicodeError, LookupError:
            text = format_value(raw.decode("ascii", "backslashreplace"))
            raise InputError(
                t"The text {text} in {self._options.path} is invalid in "
                t"{Argument('encoding', encoding)}.",
                hint=t"Pass the file's encoding, or omit {Argument('encoding')}.",
            ) from None
