"""Ops on tensors are grouped into kernels."""
