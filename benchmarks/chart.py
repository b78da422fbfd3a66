"""Each contender's speed over NumPy, workload by workload."""

import matplotlib as mpl
from contenders import LABELS
from matplotlib.figure import Figure

STYLES = {
    "jax": ("s", "#0072b2"),
    "numba": ("^", "#009e73"),
    "numba_parallel": ("v", "#56b4e9"),
    "numexpr": ("P", "#e69f00"),
    "pythran": ("D", "#cc79a7"),
    "stridewise": ("o", "#d55e00"),
}


def draw(rows, path):
    def over_numpy(workload, contender):
        seconds = rows[workload]["seconds"]
        return seconds["numpy"].median / seconds[contender].median

    names = sorted(rows, key=lambda name: over_numpy(name, "stridewise"))
    figure = Figure(figsize=(8, 1.2 + 0.21 * len(names)), layout="constrained")
    axes = figure.subplots()
    for contender, (marker, color) in STYLES.items():
        if ran := [name for name in names if contender in rows[name]["seconds"]]:
            speeds = [over_numpy(name, contender) for name in ran]
            area = 60 if contender == "stridewise" else 20
            axes.scatter(
                speeds,
                list(map(names.index, ran)),
                area,
                color,
                marker,
                label=LABELS[contender],
                zorder=2,
            )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Speed over NumPy (right is faster)", ylim=(-1, len(names)))
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(color="0.9")
    axes.legend(loc="lower right")
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
