"""Execution of distance tiles on threads and on dask workers."""
