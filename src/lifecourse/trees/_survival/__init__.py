"""Survival trees."""
