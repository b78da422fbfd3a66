"""Ports for JAX. A workload that is not here runs as written, with `jax.numpy` as its `np`."""
