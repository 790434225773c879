"""Keep ids out of the notes that a report displays."""

import re

from lifecourse._core.messages import Message

# How messages name a person: "id 7", "Id 'a7'", "ids (7, 8)".
_ID_REFERENCE_PATTERN = re.compile(r"""\b[Ii]ds?[ :(]+['"\d-]""")
_WITHHELD_NOTE = "A note that names ids is not shown. In Python, it is in the study's notes."


def redact_note(note: str) -> Message:
    """Return `note` without its `IdentifyingText`. Withhold it if it still refers to an id."""
    message = Message(note).redact()
    return Message(_WITHHELD_NOTE) if _ID_REFERENCE_PATTERN.search(message) else message
