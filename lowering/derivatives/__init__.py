"""Derivatives, from canonical MHLO to canonical MHLO."""
