"""The results as Markdown tables."""

import statistics

import gradients
from contenders import LABELS
from timing import geometric_mean


def tables(results):
    machine = ", ".join(f"{name}: {value}" for name, value in results["machine"].items())
    figures = [
        row for part, rows in FIGURES.items() if part in results for row in rows(results[part])
    ]
    details = [table(results[part]) for part, table in DETAILS.items() if part in results]
    return "\n\n".join([machine, _table(["Figure", "Measured"], figures), *details]) + "\n"


def speedup(row, over):
    return row["seconds"][over].median / row["seconds"]["stridewise"].median


def peers_of(row):
    return [name for name in LABELS if name in row["seconds"] and name != "stridewise"]


def fastest_peer(row):
    return min(peers_of(row), key=lambda name: row["seconds"][name].median)


def mean_and(extreme, ratios):
    name = extreme(ratios, key=ratios.get)
    return f"{_times(geometric_mean(ratios.values()))}; worst {_times(ratios[name])} ({name})"


def _throughput_figures(rows):
    def mean_over(peer):
        return _times(geometric_mean(speedup(row, peer) for row in rows.values()))

    def each(ratio):
        return {name: ratio(row) for name, row in rows.items()}

    yield "Speed over NumPy", mean_and(min, each(lambda row: speedup(row, "numpy")))
    if array_rows := [row for row in rows.values() if not row["is_scalar_loop"]]:
        yield (
            "The same, without the scalar loops",
            _times(geometric_mean(speedup(row, "numpy") for row in array_rows)),
        )
    for peer in ("jax", "numba", "numba_parallel"):
        if all(peer in row["seconds"] for row in rows.values()):
            yield f"Speed over {LABELS[peer]}", mean_over(peer)
    yield (
        "Speed over each workload's fastest peer",
        mean_and(min, each(lambda row: speedup(row, fastest_peer(row)))),
    )
    yield (
        "Time with symbolic sizes, over fixed",
        mean_and(max, each(lambda row: speedup(row, "symbolic"))),
    )
    stencils = {
        name: _rate(rows[f"{name}_large"]) / _rate(row)
        for name, row in rows.items()
        if row["family"] == "stencils" and f"{name}_large" in rows and row["operations"]
    }
    if stencils:
        yield "A stencil's speed beyond the cache, over that in it", mean_and(min, stencils)
    peaks = each(_peak_ratio)
    median, worst = statistics.median(peaks.values()), max(peaks, key=peaks.get)
    yield (
        "Peak bytes over NumPy's",
        f"median {_times(median)}; worst {_times(peaks[worst])} ({worst})",
    )


def _rate(row):
    return row["operations"] / row["seconds"]["stridewise"].median


def _share_of_limit(row):
    if not row["bound"]:
        return ""
    seconds, limit = row["bound"]
    return f"{seconds / row['seconds']['stridewise'].median:.0%} of {limit}"


def _peak_ratio(row):
    return row["peak_bytes"]["stridewise"] / row["peak_bytes"]["numpy"]


def _programs_figures(rows):
    speedups = {name: speedup(row, "numpy") for name, row in rows.items()}
    yield "Whole programs: speed over NumPy", mean_and(min, speedups)
    seconds = {name: row["compile_seconds"] for name, row in rows.items()}
    median, worst = statistics.median(seconds.values()), max(seconds, key=seconds.get)
    yield (
        "Whole programs: compile time",
        f"median {_duration(median)}; worst {_duration(seconds[worst])} ({worst})",
    )


def _features_figures(rows):
    speedups = {name: speedup(row, "numba") for name, row in rows.items()}
    yield "Features: speed over Numba on the same source", mean_and(min, speedups)


def _compile_figures(rows):
    names = next(iter(rows.values()))
    medians = {name: statistics.median(row[name] for row in rows.values()) for name in names}
    yield (
        "Median compile time",
        "; ".join(f"{LABELS[name]} {_duration(medians[name])}" for name in names),
    )


def _operation_figures(rows):
    ratio, name, side = min((row[side], name, side) for name, row in rows.items() for side in row)
    yield "Worst single operation against NumPy", f"{_times(ratio)} (`{name}`, side {side})"


def _product_figures(rows):
    ratios = {f"{name}, {dtype}": row[dtype] for name, row in rows.items() for dtype in row}
    yield "Matrix products: speed over OpenBLAS", mean_and(min, ratios)


def _against_numpy(timings):
    ours, theirs = timings["stridewise"].median, timings["numpy"].median
    return f"{_times(ours / theirs)} ({_duration(ours)} and {_duration(theirs)})"


def _data_figures(rows):
    time, memory = (max(row[cost] for row in rows.values()) for cost in ("time", "memory"))
    yield "Ten times the data, at worst", f"time {_times(time)}; memory {_times(memory)}"


def _splitting_figures(row):
    def worst(values, show):
        name = max(values, key=values.get)
        return f"{show(max(values[name], 0))} ({name})"

    yield "Entering and leaving a region with three arrays", _duration(row["region_seconds"])
    yield "An exit from a loop, and the way back in", _duration(row["exit_seconds"])
    yield "A warm call's time beyond 1.1x Python's, at worst", worst(row["warm_calls"], _duration)
    yield "First call of a 300-line `main`, beyond a warm one", _duration(row["script_seconds"])
    yield "Compilations for 1,000 new values, at worst", worst(row["compilations"], str)


FIGURES = {
    "throughput": _throughput_figures,
    "roofline": lambda rates: [
        ("The machine's arithmetic", f"{rates['operations'] / 1e9:.0f} G operations/s"),
        ("Its bandwidth in the last cache", f"{rates['cached bytes'] / 1e9:.0f} GB/s"),
        ("Its bandwidth beyond the last cache", f"{rates['bytes'] / 1e9:.0f} GB/s"),
    ],
    "programs": _programs_figures,
    "features": _features_figures,
    "operations": _operation_figures,
    "products": _product_figures,
    "streaming": lambda ratio: [("Streaming bandwidth over `a.copy()`'s", _times(ratio))],
    "threads": lambda ratio: [("Two threads over one", _times(ratio))],
    "call": lambda timings: [
        ("Time of an 8-element call over `np.add`'s", _against_numpy(timings))
    ],
    "compile": _compile_figures,
    "import": lambda timings: [("Import time over NumPy's", _against_numpy(timings))],
    "data": _data_figures,
    "splitting": _splitting_figures,
    "program": lambda rows: [
        ("Ten times the program, at worst", f"compile time {_times(max(rows.values()))}")
    ],
}


def _throughput_table(rows):
    peers = [name for name in LABELS if any(name in peers_of(row) for row in rows.values())]

    def cell(row, peer):
        if peer not in row["seconds"]:
            return ""
        text = f"{_times(speedup(row, peer))} {_spread(row['seconds'][peer])}"
        return f"**{text}**" if peer == fastest_peer(row) else text

    def cells(row):
        ours = row["seconds"]["stridewise"]
        yield f"{_duration(ours.median)} {_spread(ours)}"
        yield from (cell(row, peer) for peer in peers)
        yield from (_times(speedup(row, "symbolic")), _times(_peak_ratio(row)))
        yield _share_of_limit(row)

    header = ["Workload", "Stridewise", *(LABELS[peer] for peer in peers), "Symbolic", "Peak bytes"]
    header.append("Limit")
    return _table(header, [[name, *cells(row)] for name, row in rows.items()])


def _programs_table(rows):
    def cells(row):
        ours = row["seconds"]["stridewise"]
        yield f"{_duration(ours.median)} {_spread(ours)}"
        yield f"{_times(speedup(row, 'numpy'))} {_spread(row['seconds']['numpy'])}"
        yield _duration(row["compile_seconds"])
        yield "whole" if row["is_whole"] else str(row["regions"])
        yield str(row["exits"])

    header = ["Program", "Stridewise", "Speed over NumPy", "Compile time", "Regions", "Exits"]
    return _table(header, [[name, *cells(row)] for name, row in rows.items()])


def _features_table(rows):
    def cells(row):
        yield _duration(row["seconds"]["stridewise"].median)
        yield f"{speedup(row, 'numba'):.2g}x"
        yield "yes" if row["is_whole"] else "no"

    header = ["Feature", "Stridewise", "Speed over Numba", "Compiled whole"]
    return _table(header, [[name, *cells(row)] for name, row in rows.items()])


def _operations_table(rows):
    sides = next(iter(rows.values()))
    body = [[f"`{name}`", *map(_times, row.values())] for name, row in rows.items()]
    return _table(["Speed over NumPy", *(f"Side {side}" for side in sides)], body)


def _products_table(rows):
    body = [[name, *map(_times, row.values())] for name, row in rows.items()]
    return _table(["Speed over OpenBLAS", *next(iter(rows.values()))], body)


def _scans_table(rows):
    body = [
        [
            name,
            _duration(row["stridewise"].median),
            _times(row["jax"].median / row["stridewise"].median),
        ]
        for name, row in rows.items()
    ]
    return _table(["Scan", "Stridewise", "Speed over JAX"], body)


DETAILS = {
    "throughput": _throughput_table,
    "programs": _programs_table,
    "features": _features_table,
    "operations": _operations_table,
    "products": _products_table,
    "gradients": gradients.tables,
    "scans": _scans_table,
}


def _table(header, rows):
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _times(ratio):
    return f"{ratio:.{2 if ratio < 3 else 1 if ratio < 30 else 0}f}x"


def _spread(timing):
    return f"±{timing.spread / 2:.0%}"


def _duration(seconds):
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns"))
    size, unit = next((size or 1e-9, unit) for size, unit in units if seconds >= size)
    return f"{seconds / size:.3g} {unit}"
