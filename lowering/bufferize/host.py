"""Bufferization of calls to the host."""
