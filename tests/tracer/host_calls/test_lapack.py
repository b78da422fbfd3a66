"""`jax.numpy.linalg`, whose LAPACK calls are mapped to ours, against XLA."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from jax import lax

import stridewise as sw

jax.config.update("jax_enable_x64", True)


def whatever_the_phases(form, vectors):
    """Each Schur vector is defined only up to a factor of modulus 1."""
    return jnp.diag(form), abs(form), abs(vectors), vectors @ form @ vectors.conj().T


def factorizations(tall, square):
    hermitian = square @ square.conj().mT + 1
    bands = square[..., 0].at[..., 0].set(0), square[..., 1] + 9, square[..., 2].at[..., -1].set(0)
    return (
        jnp.linalg.solve(square, tall.mT),
        jnp.linalg.cholesky(jnp.stack([hermitian, -hermitian])),
        jnp.linalg.qr(tall),
        jsl.qr(tall, pivoting=True),
        jnp.linalg.eigh(hermitian),
        jnp.linalg.svd(tall),
        jnp.linalg.svd(tall, compute_uv=False),
        jnp.linalg.eig(square),
        whatever_the_phases(*jsl.schur(square[0])),
        jsl.hessenberg(square),
        lax.linalg.tridiagonal(hermitian),
        lax.linalg.tridiagonal_solve(*bands, square),
    )


@pytest.mark.parametrize("imaginary", [0, 1j])
def test_factorizations(imaginary):
    rng = np.random.default_rng(0)
    args = [rng.normal(size=(2, n, 3)) + imaginary * rng.normal(size=(2, n, 3)) for n in (4, 3)]
    found, expected = sw.from_jax(factorizations)(*args), jax.jit(factorizations)(*args)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(ours, np.asarray(theirs), atol=1e-10, strict=True)
