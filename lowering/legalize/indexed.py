"""Ops that index, join and pad, in terms of slices and writes."""

from ...ir.rewrite import Rules

rules = Rules()
