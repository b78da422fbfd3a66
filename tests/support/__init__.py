"""What the tests share: Hypothesis strategies, and comparisons with NumPy and JAX."""
