"""Transforms that decide in which order, on which vectors and threads, loops run."""
