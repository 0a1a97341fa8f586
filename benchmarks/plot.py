"""Draws throughput by layout, for the largest size that every layout has."""

from pathlib import Path

from cases import MIB, Case, size_name
from matplotlib.figure import Figure


def draw(results: dict[Case, dict[str, float]], title: str, path: Path) -> None:
    size = min((case.nbytes for case in results), key=lambda nbytes: abs(nbytes - 128 * MIB))
    panels: dict[str, dict[Case, dict[str, float]]] = {}
    for case, seconds in results.items():
        if case.nbytes == size:
            name = "device to device" if case.host == "device" else f"{case.host}, {case.direction}"
            panels.setdefault(name, {})[case] = seconds
    subjects = list(dict.fromkeys(name for seconds in results.values() for name in seconds))
    figure = Figure(figsize=(10, 1 + 2.2 * len(panels)), layout="constrained")
    figure.suptitle(f"{size_name(size)} on {title}")
    for axes, (name, panel) in zip(
        figure.subplots(len(panels), squeeze=False).flat, panels.items(), strict=True
    ):
        for place, subject in enumerate(subjects):
            rates = [size / seconds[subject] / 1e9 if subject in seconds else 0 for seconds in panel.values()]
            shift = (place - (len(subjects) - 1) / 2) * 0.8 / len(subjects)
            axes.bar([x + shift for x in range(len(panel))], rates, 0.8 / len(subjects), label=subject)
        axes.set_xticks(range(len(panel)), [case.layout for case in panel])
        axes.set(title=name, ylabel="GB/s")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(subjects)
    )
    figure.savefig(path)
