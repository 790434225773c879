"""Discrepancy trees."""
