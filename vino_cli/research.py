"""The commands that train and measure the model."""

from dataclasses import astuple, replace
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from vino_cli.common import Quality, print_table, progress_bars, read_settings
from vino_core.training.recipe import Recipe

if TYPE_CHECKING:
    from vino_core.engine import Engine

Sets = Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="COCO JSON files.")]
Images = Annotated[int | None, typer.Option(min=1, help="The most target images a set.")]
Cache = Annotated[Path | None, typer.Option(help="Keep the backbones' outputs here. Times then mean nothing.")]


class Prompt(StrEnum):
    box = "box"
    crop = "crop"
    click = "click"
    text = "text"


def train(
    sets: Sets,
    run: Annotated[Path, typer.Option(help="For caches and checkpoints, about 4 MB a scene.")] = Path("runs/default"),
    out: Annotated[Path | None, typer.Option(help="For the weights. By default, weights/ in the run's folder.")] = None,
    config: Annotated[Path | None, typer.Option(exists=True, help="A config.json that names other backbones.")] = None,
    scenes: Annotated[int, typer.Option(min=20)] = Recipe.scenes,
    taught_scenes: Annotated[int, typer.Option(min=0, help="Scenes that SAM gives masks.")] = Recipe.taught_scenes,
    episodes: Annotated[int, typer.Option(min=1)] = Recipe.episodes,
    alignment_steps: Annotated[int, typer.Option(min=1)] = Recipe.alignment_steps,
    region_steps: Annotated[int, typer.Option(min=1)] = Recipe.region_steps,
    decoder_steps: Annotated[int, typer.Option(min=1)] = Recipe.decoder_steps,
    seed: Annotated[int, typer.Option(min=0)] = Recipe.seed,
) -> None:
    """Train new weights on COCO-format sets. If it is stopped, the same command carries on."""
    from vino_core.modeling.config import Config
    from vino_core.runtime.device import Runtime
    from vino_core.training.run import Run

    settings, out = read_settings(), out or run / "weights"
    recipe = Recipe(scenes, taught_scenes, episodes, alignment_steps, region_steps, decoder_steps, seed)
    runtime = Runtime.choose(settings.device, settings.precision)
    with progress_bars() as progress:
        Run(sets, run, recipe, Config.read(config) if config else Config(), runtime, progress).train().write(out)
    print(f"Wrote {out}. Use it with VINO_WEIGHTS={out}")


def evaluate(
    sets: Sets,
    shots: Annotated[int, typer.Option(min=1, help="Examples a class.")] = 5,
    examples: Annotated[
        str | None, typer.Option(help="A COCO file beside each set, to take the examples from.")
    ] = None,
    checked: Annotated[int, typer.Option(min=0, help="Targets to teach as checked images, and not to score.")] = 0,
    prompt: Annotated[Prompt, typer.Option(help="How the examples are given.")] = Prompt.box,
    quality: Quality = Quality.auto,
    images: Images = None,
    seed: int = 0,
    cache: Cache = None,
) -> None:
    """Measure K-shot box AP, F1 and miscount on COCO-format sets."""
    from vino_core.evaluation import kshot

    tasks = [
        kshot.read_task(file, shots, images, file.parent / examples if examples else None, seed, checked)
        for file in sets
    ]
    model = _model(cache)
    with progress_bars() as progress:
        scores = [
            kshot.evaluate(kshot.taught(model, task, prompt.value), task, quality.value)
            for task in progress.track(tasks, description="sets")
        ]
    rows = [(task.name, *astuple(score)) for task, score in zip(tasks, scores, strict=True)]
    _print_scores(
        ["set", "AP", "AP50", "F1", "miscount", "ms"], [*rows, ("mean", *map(fmean, list(zip(*rows, strict=True))[1:]))]
    )


def ablate(sets: Sets, images: Images = None, cache: Cache = Path("runs/features")) -> None:
    """Run the paper's ablations on COCO-format sets, at quality fast."""
    from vino_core.engine import Engine
    from vino_core.evaluation import kshot
    from vino_core.evaluation.ablations import ABLATIONS
    from vino_core.runtime.device import Runtime

    base, rows = _model(cache), []
    with progress_bars() as progress:
        for ablation in progress.track(ABLATIONS, description="ablations"):
            weights = replace(base.weights, config=ablation.applied_to(base.config))
            model = Engine(weights, Runtime(base.device, "auto"), base.backbones)
            model.encoder = base.encoder
            tasks = [kshot.read_task(file, ablation.shots, images) for file in sets]
            scores = [kshot.evaluate(kshot.taught(model, task, ablation.kind), task, "fast").ap for task in tasks]
            rows.append((f"{ablation.name} (up to {ablation.shots} examples)", *scores, fmean(scores)))
    _print_scores(["AP", *(task.name for task in tasks), "mean"], rows)


def _model(cache: Path | None) -> "Engine":
    from vino_core.engine import Engine
    from vino_core.evaluation.cache import cached_encoder

    settings = read_settings()
    model = Engine.load(settings.weights, settings.device, settings.precision)
    if cache:
        model.encoder = cached_encoder(
            model.encoder, cache / f"{model.config.backbones.digest}-{model.runtime}", model.device
        )
    return model


def _print_scores(header: list[str], rows: list[tuple[object, ...]] | list[tuple[str, *tuple[float, ...]]]) -> None:
    print_table(header, [[name, *(f"{value:.1f}" for value in values)] for name, *values in rows])
