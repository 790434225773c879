"""Sums and products over a distance matrix."""
