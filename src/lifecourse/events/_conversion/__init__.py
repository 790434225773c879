"""Conversion between `Events` and tables, states and strings."""
