"""Constructors of `Sequences` from wide, long, spell and string data."""
