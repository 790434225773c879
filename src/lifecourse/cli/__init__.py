"""The command line. Commands import the library only when they run, so that help is instant."""

from lifecourse.cli.main import main

__all__ = ["main"]
