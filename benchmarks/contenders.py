"""Each contender, as a function from a workload to a callable and its arguments, or to None.

Peers are imported on use, so that a process that times one compiler loads no other.
"""

import ast
import hashlib
import importlib.util
import inspect
import os
import shutil
import subprocess
import sys
import types
import warnings
from pathlib import Path

import numpy as np

BUILD = Path(__file__).parents[1] / "build" / "benchmarks"
# g++ can take all of a machine's memory for some of Pythran's templates.
MOST_BUILD_BYTES = 2**32


def numpy(workload):
    return workload.function, workload.arguments()


def stridewise(workload, **options):
    import stridewise as sw

    return sw.jit(workload.function, fallback=False, **options), workload.arguments()


def symbolic(workload):
    return stridewise(workload, dynamic=True)


def jax(workload):
    import jax

    jax.config.update("jax_enable_x64", True)
    port = _port("for_jax", workload) or _with_numpy_as(jax.numpy, workload.function)
    arrays = workload.arrays()
    counts = [place for place, value in enumerate(arrays) if isinstance(value, int)]
    compiled = jax.jit(lambda *arrays: port(*workload.views(*arrays)), static_argnums=counts)
    on_device = [value if isinstance(value, int) else jax.device_put(value) for value in arrays]
    return lambda *arrays: jax.block_until_ready(compiled(*arrays)), on_device


def _with_numpy_as(module, function):
    """A copy of the function, and of the helpers beside it, that sees another module as `np`."""
    scope = {**function.__globals__, "np": module}
    for name, value in scope.items():
        if inspect.isfunction(value) and value.__module__ == function.__module__:
            scope[name] = types.FunctionType(value.__code__, scope)
    return scope[function.__name__]


def numba(workload, parallel=False):
    import numba

    warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)
    # NumPy's sums have no fixed order, so Numba may vectorize the loops that stand for them.
    flags = set() if workload.is_scalar_loop else {"reassoc"}
    decorate = numba.njit(parallel=parallel, fastmath=flags, error_model="numpy")
    return decorate(_loop_port(workload)), workload.arguments()


def numba_parallel(workload):
    return numba(workload, parallel=True)


def _loop_port(workload):
    return _port("as_loops", workload) or workload.function


def _port(kind, workload):
    """Ports are in a module for each family of workloads."""
    name = f"ports.{kind}.{workload.family}"
    module = importlib.util.find_spec(name) and importlib.import_module(name)
    return getattr(module, workload.name, None)


def numexpr(workload):
    from ports import for_numexpr

    port = getattr(for_numexpr, workload.name, None)
    return port and (port, workload.arguments())


def pythran(workload):
    if not (workload.has_loop and shutil.which("g++")):
        return None
    if "linalg.inv" in inspect.getsource(_loop_port(workload)):  # Pythran lacks it.
        return None
    arguments = workload.arguments()
    definition = ast.parse(inspect.getsource(_loop_port(workload))).body[0]
    definition.decorator_list = []
    export = f"# pythran export {workload.name}({', '.join(map(_pythran_type, arguments))})"
    code = ast.unparse(definition).replace("prange", "range").replace("np.int64(row)", "row")
    source = f"{export}\nimport numpy as np\n{code}\n"
    return getattr(_pythran_module(source), workload.name), arguments


def _pythran_type(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}[{','.join(':' * value.ndim)}] order(C)"
    return type(value).__name__


def _pythran_module(source):
    """Builds take many seconds each, so they are kept."""
    name = "port_" + hashlib.sha256(source.encode()).hexdigest()[:16]
    library = BUILD / f"{name}.so"
    if not library.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        library.with_suffix(".py").write_text(source)
        flags = [
            "-DUSE_XSIMD",
            "-march=native",
            "-O3",
            "-w",
            "--config",
            "compiler.blas=scipy-openblas",
        ]
        command = [sys.executable, "-m", "pythran.run", *flags, library.with_suffix(".py")]
        limit = ["prlimit", f"--as={MOST_BUILD_BYTES}"]
        quiet = {**os.environ, "CPPFLAGS": "-w"}  # g++ warns at length about Pythran's headers.
        subprocess.run([*limit, *command, "-o", library], env=quiet, check=True)
    return importlib.util.module_from_spec(importlib.util.spec_from_file_location(name, library))


OURS = (stridewise, symbolic)
PEERS = (numpy, jax, numba, numba_parallel, numexpr, pythran)
LABELS = {
    "stridewise": "Stridewise",
    "numpy": "NumPy",
    "jax": "JAX",
    "numba": "Numba",
    "numba_parallel": "parallel Numba",
    "numexpr": "numexpr",
    "pythran": "Pythran",
}
