"""Calls and transfers between compiled code and its host."""
