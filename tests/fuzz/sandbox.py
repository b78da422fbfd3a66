"""A process to try cases in, which may crash or hang and is then replaced."""

import faulthandler
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from .checking import Fault, examine

# A busy hang is measured in processor time, so that a loaded machine does not look like one.
PROCESSOR_SECONDS, SECONDS = 60, 1800
CASES_IN_A_PROCESS = 500


def _prepare():
    os.environ.update(JAX_PLATFORMS="cpu", STRIDEWISE_CACHE="0")
    faulthandler.enable()
    if hasattr(signal, "SIGPROF"):
        faulthandler.register(signal.SIGPROF, chain=True)


def _examine_in_time(case):
    if hasattr(signal, "SIGPROF"):
        signal.setitimer(signal.ITIMER_PROF, PROCESSOR_SECONDS)
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    return examine(case)


class Sandbox:
    def __init__(self):
        self._start()

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(
            1, context, _prepare, max_tasks_per_child=CASES_IN_A_PROCESS
        )

    def examine(self, case):
        try:
            return self._pool.submit(_examine_in_time, case).result()
        except BrokenProcessPool:
            self._start()
            return Fault("crash or hang", "its stack is on the standard error")
        except Exception as error:
            return Fault("the fuzzer's own", repr(error))

    def close(self):
        self._pool.shutdown()
