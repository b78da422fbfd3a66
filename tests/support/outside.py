"""Tools that others wrote, as judges of our text."""

import os
import shutil
import subprocess

import pytest


def verify_with_jaxlib(text):
    from jax.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir

    with make_ir_context():
        assert ir.Module.parse(text).operation.verify()


def verify_with_mlir_opt(text):
    """Gives the module as mlir-opt prints it, in the generic form."""
    if shutil.which("mlir-opt-22") is None:
        reason = "mlir-opt-22 is not installed (Debian: mlir-22-tools)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    command = ["mlir-opt-22", "--allow-unregistered-dialect", "--mlir-print-op-generic"]
    done = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout
