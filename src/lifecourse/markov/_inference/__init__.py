"""Homogeneity tests and their null distributions."""
