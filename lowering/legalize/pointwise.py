"""Elementwise ops that are best written in terms of others."""

from ...ir.rewrite import Rules

rules = Rules()
