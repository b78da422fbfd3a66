"""A signal that arrives while compiled code runs."""

import contextlib
import signal
import threading
import time


@contextlib.contextmanager
def soon(handler=signal.default_int_handler, seconds=0.02):
    """The handler runs once the process has computed for so long, which the machine's load cannot
    bring forward."""
    has_timer = hasattr(signal, "setitimer")
    number = signal.SIGVTALRM if has_timer else signal.SIGINT
    former = signal.signal(number, handler)
    try:
        with (_timer if has_timer else _thread)(seconds):
            yield
    finally:
        signal.signal(number, former)


@contextlib.contextmanager
def _timer(seconds):
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@contextlib.contextmanager
def _thread(seconds):
    """Windows too delivers Ctrl-C on another thread."""
    due, is_over = time.process_time() + seconds, threading.Event()

    def send():
        while not is_over.wait(0.005):
            if time.process_time() > due:
                return signal.raise_signal(signal.SIGINT)

    (sender := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        is_over.set()
        sender.join()
