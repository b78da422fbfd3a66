"""Ops that order elements."""
