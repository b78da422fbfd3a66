"""Ops that index, join and pad."""
