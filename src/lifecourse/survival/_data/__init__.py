"""`Histories` and their constructors."""
