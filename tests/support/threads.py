from stridewise.backends.cpu import cores, runtime


def use_default_threads():
    runtime.set_threads(cores.default_threads())
