"""Warm calls of each workload, under every contender."""

import tracemalloc

import contenders
import roofline
from timing import Call, check, interleaved


def measure(workload, peers):
    ports = {make.__name__: make(workload) for make in (*contenders.OURS, *peers)}
    calls = {name: Call(*port) for name, port in ports.items() if port}
    for name, call in calls.items():
        check(call, calls["numpy"], f"{workload.name} under {name}")
    operations, size = roofline.demands(workload)
    return {
        "family": workload.family,
        "is_scalar_loop": workload.is_scalar_loop,
        "operations": operations,
        "bound": operations is not None and roofline.bound(operations, size),
        "seconds": interleaved({name: call.turn for name, call in calls.items()}),
        "peak_bytes": {name: peak_bytes(calls[name]) for name in ("numpy", "stridewise")},
    }


def peak_bytes(call):
    call.restore()
    tracemalloc.start()
    call.function(*call.arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
