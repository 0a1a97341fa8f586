"""Draws throughput by layout, for the size nearest to 128 MiB."""

from pathlib import Path

from cases import MIB, Case, size_name
from matplotlib.figure import Figure


def draw(results: dict[Case, dict[str, float]], title: str, path: Path) -> None:
    size = min((case.size for case in results), key=lambda nbytes: abs(nbytes - 128 * MIB))
    panels: dict[str, dict[str, dict[str, float]]] = {}
    for case, seconds in results.items():
        if case.size == size:
            name = "device to device" if case.host == "device" else f"{case.host}, {case.direction}"
            rates = {subject: case.nbytes / time / 1e9 for subject, time in seconds.items()}
            panels.setdefault(name, {})[case.layout] = rates
    subjects = list(
        dict.fromkeys(name for panel in panels.values() for row in panel.values() for name in row)
    )
    layouts = list(dict.fromkeys(layout for panel in panels.values() for layout in panel))
    figure = Figure(figsize=(2 + 2.2 * len(panels), 1.5 + 0.36 * len(layouts)), layout="constrained")
    figure.suptitle(f"{size_name(size)} on {title}")
    columns = figure.subplots(1, len(panels), sharey=True, squeeze=False).flat
    thickness = 0.8 / len(subjects)
    for axes, (name, panel) in zip(columns, panels.items(), strict=True):
        for place, subject in enumerate(subjects):
            rates = [panel.get(layout, {}).get(subject, 0) for layout in layouts]
            shift = (place - (len(subjects) - 1) / 2) * thickness
            axes.barh([row + shift for row in range(len(layouts))], rates, thickness, label=subject)
        axes.set_yticks(range(len(layouts)), layouts)
        axes.set(title=name, xlabel="GB/s", ylim=(len(layouts) - 0.5, -0.5))
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(subjects)
    )
    figure.savefig(path, dpi=80)
