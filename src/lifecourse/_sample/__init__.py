"""The people of a sample, their sampling design, and values aligned to them."""
