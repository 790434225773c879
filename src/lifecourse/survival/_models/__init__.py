"""Hazard models."""
