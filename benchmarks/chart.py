"""The chart of neighbour builds."""

from pathlib import Path

from matplotlib.figure import Figure as Canvas

from benchmarks.measure import Figure


def draw(figures: list[Figure], path: Path) -> None:
    """The cosine builds that have a target, if any were run."""
    builds = sorted(
        (each for each in figures if each.job.startswith("cosine, ") and each.at_least), key=lambda each: each.value
    )
    if not builds:
        return
    canvas = Canvas(figsize=(9, 1 + 0.34 * len(builds)), layout="constrained")
    axes = canvas.subplots()
    bars = axes.barh(
        [each.job.removeprefix("cosine, ") for each in builds], [each.value for each in builds], color="#3572a5"
    )
    axes.bar_label(bars, [f"{each.value:.1f}x  ({each.detail})" for each in builds], padding=4, fontsize=8)
    axes.axvline(1, color="white", linewidth=1)
    axes.set(xlim=(0, 1.55 * builds[-1].value), xlabel="times as fast as the fastest peer (cosine, k = 100, 2 threads)")
    axes.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=110)
