"""The rest of NumPy's library, composed from a few primitives."""
