"""Random numbers, in terms of elementwise ops."""

from ...ir.rewrite import Rules

rules = Rules()
