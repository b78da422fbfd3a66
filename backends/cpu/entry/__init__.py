"""The way from a Python call into compiled code, and back."""
