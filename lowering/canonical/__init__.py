"""Canonical MHLO with structured loops, which the later stages may count on."""
