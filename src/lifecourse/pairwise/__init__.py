"""Distance matrices: computing them in tiles, storing them, and reducing them."""
