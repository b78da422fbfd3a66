"""What tests must know of the system that they run on."""

import os
import re
import sys

import pytest

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
needs_modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")


def only_on_linux(feature):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only Linux has {feature}")


def as_file_name(text):
    """Without the characters that this system does not allow."""
    return re.sub(r'[\0-\37"*:<>?\\|]' if sys.platform == "win32" else "\0", "", text)
