"""Marks for tests of features that only some systems have."""

import os
import sys

import pytest

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
needs_modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")


def only_on_linux(feature):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only Linux has {feature}")
