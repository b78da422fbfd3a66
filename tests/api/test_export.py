import sys

import numpy as np
import pytest
from support.c import compile_c, run_program

from stridewise._cli import main

WORK = """
import numpy as np

WEIGHTS, STATE, RATE = np.arange(6.0)[::-2], np.zeros(3), 0.5

def step(x, rows, dt, flip):
    if dt < 0:
        raise ValueError('dt is "negative" */ \\\\ é')
    x += dt * RATE * WEIGHTS
    picked = x[rows].T * np.array([[1.0], [2.0], [4.0]])
    return picked, np.sin(x).sum() * (-1 if flip else 1), x

def median(x):
    return np.nanpercentile(x, 50)

def inverse(x):
    return np.linalg.inv(x[:, None] * x + np.eye(40))

def remember(x):
    STATE[:] = x[:3]

def describe(x):
    return {"sum": x.sum()}
"""
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "step.h"
#include "other.h"

int main(void) {
  enum { N = 100000 };
  double *data = calloc(3 * N + 1, sizeof(double)), total;
  for (int k = 0; k < 3 * N; k++) data[k + 1] = k % 7;
  int64_t chosen[] = {-1, 5};
  sw_memref_float64_2 x = {data, data, 1, {N, 3}, {3, 1}}, picked;
  sw_memref_int64_1 rows = {chosen, chosen, 0, {2}, {1}};
  step_set_num_threads(2);
  if (step(&x, &rows, 0.25, 1, &picked, &total)) return 1;
  printf("%.17g %.17g", total, data[3 * N]);
  for (int i = 0; i < picked.sizes[0]; i++)
    for (int j = 0; j < picked.sizes[1]; j++)
      printf(" %.17g", picked.aligned[i * picked.strides[0] + j * picked.strides[1]]);
  free(picked.allocated);
  printf("\n%s\n", step_error(step(&x, &rows, -1, 1, &picked, &total)));
  chosen[0] = N;
  puts(other_error(other(&x, &rows, 1, &picked, &total)));
  x.strides[0] = 2;
  puts(step_error(step(&x, &rows, 1, 1, &picked, &total)));
  free(data);
}
"""


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "kernels.py").write_text(WORK, "utf-8")


def test_two_kernels_link_into_a_c_program(tmp_path):
    arguments = ["export", "kernels.py:step", "f64[n,3]", "i64[m]", "float"]
    assert main([*arguments, "bool"]) == main([*arguments, "False", "--name", "other"]) == 0
    (tmp_path / "main.c").write_text(PROGRAM)
    compile_c("-Wall", "-Werror", "main.c", "step.o", "other.o", "-o", "main.exe")
    numbers, *errors = run_program(tmp_path / "main.exe").splitlines()

    exec(WORK, namespace := {})
    picked, total, x = namespace["step"](
        np.arange(300_000.0).reshape(-1, 3) % 7, [-1, 5], 0.25, True
    )
    found = np.array(numbers.split(), float)
    np.testing.assert_allclose(found[0], total, rtol=1e-12)
    np.testing.assert_array_equal(found[1:], [x[-1, -1], *picked.flat])
    assert errors[0] == 'ValueError: dt is "negative" */ \\ é'
    assert errors[1].startswith("IndexError: index ? is out of bounds")
    assert "sizes or strides" in errors[2]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("median", "kernels.py:14: `numpy.nanpercentile` needs Python"),
        ("inverse", "`linalg.inv` needs Python or NumPy"),
        ("remember", "writes to `STATE`"),
        ("describe", "needs Python at run time"),
    ],
)
def test_what_needs_python_is_refused_by_name(name, complaint, tmp_path, capsys):
    assert main(["export", f"kernels.py:{name}", "f64[40]"]) == 1
    assert complaint in capsys.readouterr().err
    assert not list(tmp_path.glob("*.[oh]"))
