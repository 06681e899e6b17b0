from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from matplotlib.figure import Figure

from benchmarks.peer import Peer
from vino_cli.common import print_table, read_settings
from vino_core.detections import Quality
from vino_core.engine import Engine
from vino_core.evaluation import kshot

QUALITIES: tuple[Quality, ...] = ("fast", "auto", "best")


def compare(
    sets: Annotated[list[Path], typer.Argument(exists=True, help="COCO JSON files.")],
    shots: int = 5,
    images: Annotated[int | None, typer.Option(help="The most target images a set.")] = None,
    bfloat16: Annotated[bool, typer.Option(help="Also the peer in bfloat16, which older CPUs only emulate.")] = True,
    plot: Annotated[Path | None, typer.Option(help="Write AP against time here.")] = None,
) -> None:
    """AP and time an image, for VINO and for OWL-ViT, in one process on the same examples."""
    settings, tasks = read_settings(), [kshot.read_task(file, shots, images) for file in sets]
    model = Engine.load(settings.weights, settings.device, settings.precision)
    scores: dict[str, list[kshot.Score]] = {}
    for task in tasks:
        detector = kshot.taught(model, task)
        detector.detect(task.targets[0].path, "best")  # Loads what is loaded on first use.
        for quality in QUALITIES:
            scores.setdefault(f"VINO {quality}", []).append(kshot.evaluate(detector, task, quality))
    for precision in ["float32", *["bfloat16"] * bfloat16]:
        peer = Peer(precision, model.device)
        for task in tasks:
            peer.learn(task.examples)
            scores.setdefault(f"OWL-ViT {precision}", []).append(kshot.score_guesses(task, peer.detect))
    points = {
        name: (fmean(s.milliseconds for s in found), fmean(s.ap for s in found)) for name, found in scores.items()
    }
    rows: list[list[object]] = [
        [name, *(f"{score.ap:.1f}" for score in scores[name]), f"{ap:.1f}", f"{ms:.0f}"]
        for name, (ms, ap) in points.items()
    ]
    print_table([model.runtime, *(task.name for task in tasks), "mean AP", "ms"], rows)
    if plot:
        _plot(points, f"{shots} examples a class; {', '.join(task.name for task in tasks)}; {model.runtime}", plot)


def _plot(points: dict[str, tuple[float, float]], title: str, file: Path) -> None:
    figure = Figure((6.4, 3.4), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*(point for name, point in points.items() if name.startswith("VINO")), strict=True), color="#7c5cf0")
    for name, point in points.items():
        axes.scatter(*point, color="#7c5cf0" if name.startswith("VINO") else "#6b7280", zorder=2)
        axes.annotate(name, point, xytext=(6, -13), textcoords="offset points")
    slowest, best = map(max, zip(*points.values(), strict=True))
    axes.set(xlabel="milliseconds an image", ylabel="box AP", xlim=(0, slowest * 1.2), ylim=(0, best * 1.15))
    axes.set_title(title, fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file)
