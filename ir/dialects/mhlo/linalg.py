"""Convolutions, Fourier transforms and factorizations."""
