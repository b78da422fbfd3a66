"""Ports for Numba and Pythran: explicit loops, with `prange` where iterations are independent.

A workload that is not here is compiled as written.
"""
