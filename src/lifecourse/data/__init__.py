"""State sequences: the data objects, their constructors and their transformations."""
