"""Running many instances of some code at once, as ops on whole arrays."""
