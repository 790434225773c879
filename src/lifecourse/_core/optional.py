"""Import optional dependencies."""

import importlib
from types import ModuleType

from lifecourse._core.errors import LifecourseError


def import_optional(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or raise an error that names the `extra` which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise LifecourseError(
            f"{purpose} needs {module}.",
            hint=f'In your clone of lifecourse, run: python -m pip install ".[{extra}]"',
        ) from None
