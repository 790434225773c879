"""Markov chains, MTD models and chain mixtures."""
