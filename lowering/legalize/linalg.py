"""Convolutions, transforms and factorizations, in terms of the ops that kernels know."""

from ...ir.rewrite import Rules

rules = Rules()
