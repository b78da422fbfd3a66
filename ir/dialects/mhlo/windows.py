"""Ops over sliding windows."""
