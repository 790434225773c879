"""Numba kernels that the measures share."""
