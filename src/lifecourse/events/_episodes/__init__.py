"""Episode graphs and their search."""
