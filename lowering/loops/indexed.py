"""Loops for gathers and scatters."""
