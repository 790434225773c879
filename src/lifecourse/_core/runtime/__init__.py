"""Compilation, threads, resource limits, signals and progress."""
