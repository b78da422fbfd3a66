import pytest
from support import strict
from support.compare import check

from stridewise.ir.dialects import mhlo


@pytest.fixture(params=[False, True], ids=["static", "symbolic"])
def agrees(request, monkeypatch):
    """Compares a function with NumPy on each tuple of arguments, with no host call or break.

    A call that raises may be left to NumPy.
    """
    monkeypatch.setattr(mhlo.CustomCall, "infer", lambda op: pytest.fail(op.call_target_name))

    def check_calls(function, *calls, ulps=0, **options):
        compiled = strict.jit(function, dynamic=request.param)
        for arguments in calls:
            check(function, *arguments, compiled=compiled, ulps=ulps, scale=1.0, **options)
        assert options.get("raises") or not compiled._router.splits

    return check_calls
