"""Traced arrays and numbers: their storage, and the views of it."""
