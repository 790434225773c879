"""Mobility trees."""
