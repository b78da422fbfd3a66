"""Loops for convolutions, transforms and factorizations."""
