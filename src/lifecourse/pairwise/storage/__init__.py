"""Distance storage: in memory, on disk, or computed on demand."""
