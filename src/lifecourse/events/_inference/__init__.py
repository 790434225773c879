"""Rules and tests on event patterns."""
