"""Parsers shared by every reader: tables, missing values, categories, dates and labels."""
