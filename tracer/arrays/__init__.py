"""Traced arrays and numbers: storage, views, layouts, broadcasting and indexing."""
