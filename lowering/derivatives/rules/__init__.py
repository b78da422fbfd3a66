"""The rules of single ops, which register themselves."""
