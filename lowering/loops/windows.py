"""Loops over sliding windows."""
