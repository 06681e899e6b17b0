"""A whole training run. Every step leaves its result in the run's folder, so the same command resumes it."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, cached_property, partial
from pathlib import Path

import torch
from rich.progress import Progress
from safetensors.torch import load_file
from torch import Tensor

from vino_core.data.formats.coco import read_coco
from vino_core.data.tensors import under, within, write_tensors
from vino_core.errors import InputError
from vino_core.modeling.config import Config
from vino_core.modeling.crops import CropAdapter
from vino_core.modeling.decoder import Tokens
from vino_core.modeling.fusion.evidence import Evidence
from vino_core.modeling.losses import Losses
from vino_core.modeling.vino import Network, make_tokens
from vino_core.modeling.weights import Weights
from vino_core.modeling.whitening import Moments
from vino_core.runtime.backbones import Backbones, builders
from vino_core.runtime.device import Runtime
from vino_core.runtime.int8 import measure_ranges
from vino_core.runtime.rendering import render
from vino_core.training import regions, stages
from vino_core.training.episodes import Episode, Library, Targets
from vino_core.training.objects import objects_of
from vino_core.training.optimiser import fit
from vino_core.training.recipe import Recipe
from vino_core.training.scenes import Draft, Scene, cache_scene, plan_scenes
from vino_core.training.teacher import teach_masks

VERSION = 3
"""Raise it whenever the files in a run's folder change their meaning."""
CHUNK = 250
CALIBRATION_IMAGES = 32


class Run:
    def __init__(
        self, sets: Sequence[Path], folder: Path, recipe: Recipe, config: Config, runtime: Runtime, progress: Progress
    ) -> None:
        self.sets, self.folder, self.recipe = sets, folder, recipe
        self.config, self.runtime, self.progress = config, runtime, progress
        folder.mkdir(parents=True, exist_ok=True)
        made_from = {"sets": [str(path.resolve()) for path in sets], "scenes": recipe.scenes, "seed": recipe.seed}
        settings = asdict(config.backbones) | {"version": VERSION}
        record, text = folder / "run.json", json.dumps(made_from | settings, indent=2)
        if record.exists() and record.read_text() != text:
            raise InputError(f"{folder} holds a run of other sets, scenes, seed, backbones or release; name a new one")
        record.write_text(text)
        torch.manual_seed(recipe.seed)
        self.network = Network().to(runtime.device).eval()

    @torch.no_grad()
    def train(self) -> Weights:
        self.train_alignment()
        self.train_region()
        self.train_decoder()
        return self.weights()

    def weights(self) -> Weights:
        def fitted() -> dict[str, Tensor]:
            adapter, prior = under("adapter", vars(self.library.adapter)), under("prior", vars(self.library.prior))
            return adapter | prior | {"variation": self.library.variation}

        kept = self._kept("fitted", fitted)
        adapter, prior = CropAdapter(**within(kept, "adapter")), Moments(**within(kept, "prior"))
        return Weights(self.config, self.network, self.ranges, adapter, prior, kept["variation"])

    def _kept(self, name: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        path = self.folder / f"{name}.safetensors"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            write_tensors(make(), path)
        return load_file(path)

    @cached_property
    def plan(self) -> list[Callable[[], Draft]]:
        return plan_scenes([read_coco(path) for path in self.sets], self.recipe.scenes, self.recipe.seed)

    @cached_property
    def ranges(self) -> dict[str, Tensor]:
        def measure() -> dict[str, Tensor]:
            drafts = self.plan[:: max(len(self.plan) // CALIBRATION_IMAGES, 1)][:CALIBRATION_IMAGES]
            images = [render(draft().window, self.config.backbones) for draft in drafts]
            ranges: dict[str, Tensor] = {}
            for name, build in builders(self.config.backbones).items():
                batches = self.progress.track([image[name][None] for image in images], description=f"{name} ranges")
                ranges |= under(name, measure_ranges(build(), batches))
            return ranges

        return self._kept("ranges", measure)

    @cached_property
    def scenes(self) -> list[Scene]:
        backbones = cache(lambda: Backbones(self.config.backbones, self.runtime, self.ranges))
        (self.folder / "scenes").mkdir(exist_ok=True)
        scenes = []
        for index, draft in enumerate(self.progress.track(self.plan, description="scenes")):
            path = self.folder / "scenes" / f"{index:05}.safetensors"
            if not path.exists():
                cache_scene(draft(), backbones(), path)
            scenes.append(Scene(path))
        return scenes

    @cached_property
    def library(self) -> Library:
        return Library(self.scenes, self.progress.track(range(len(self.scenes)), description="prompts"))

    @cached_property
    def episodes(self) -> list[Episode]:
        def draw(numbers: range) -> dict[str, Tensor]:
            tensors: dict[str, Tensor] = {}
            for number in numbers:
                episode = self.library.draw(random.Random(f"{self.recipe.seed} {number}"))
                tensors |= under(f"{number}.e", vars(episode.evidence)) | under(f"{number}.t", vars(episode.targets))
            return tensors

        episodes = []
        for numbers in self.progress.track(_chunks(self.recipe.episodes), description="episodes"):
            tensors = self._kept(f"episodes/{numbers.start}-{numbers.stop}", partial(draw, numbers))
            for number in numbers:
                evidence, targets = within(tensors, f"{number}.e"), within(tensors, f"{number}.t")
                episodes.append(Episode(Evidence(**evidence), Targets(**targets)))
        self.weights()
        vars(self).pop("library", None)  # It holds gigabytes, and nothing else needs it.
        return episodes

    def _fit(self, name: str, losses: Callable[[random.Random], Losses], steps: int, rate: float, decay: float) -> None:
        module, checkpoint = self.network.get_submodule(name), self.folder / f"{name}.safetensors"
        fit(module, losses, checkpoint, self.progress, steps=steps, rate=rate, decay=decay, seed=self.recipe.seed)

    def train_alignment(self) -> None:
        head = self.network.alignment
        sample = torch.cat([episode.evidence.scalars[:, ::8].flatten(0, 1) for episode in self.episodes[:1000]]).float()
        head.mean.copy_(sample.mean(0))
        head.deviation.copy_(sample.std(0) + 1e-2)
        losses = partial(stages.alignment_losses, head, self.episodes, self.scenes)
        self._fit("alignment", losses, self.recipe.alignment_steps, 6e-3, 0.05)

    def train_region(self) -> None:
        teach_masks(self.scenes, self.recipe.taught_scenes, self._kept, self.config, self.runtime, self.progress)
        starts = cache(lambda: [(episode, regions.region_starts(self.network, episode)) for episode in self.episodes])
        head = self.network.region
        self._fit(
            "region",
            lambda rng: regions.region_losses(head, starts(), self.scenes, rng),
            self.recipe.region_steps,
            6e-3,
            0.05,
        )

    def train_decoder(self) -> None:
        def refine(numbers: range) -> dict[str, Tensor]:
            tensors: dict[str, Tensor] = {}
            for number in numbers:
                episode = self.episodes[number]
                evidence = episode.evidence.to(self.runtime.device)
                features = self.scenes[int(episode.targets.scene)].features().to(self.runtime.device)
                selection = self.network.align(evidence).likeliest()
                tokens = make_tokens(evidence, selection, *self.network.refine(features, evidence, selection), features)
                tensors |= under(str(number), vars(tokens.half()) | {"boxes": tokens.boxes, "starts": tokens.starts})
            return tensors

        batches, heads = [], f"{self.recipe.alignment_steps}-{self.recipe.region_steps}"
        for numbers in self.progress.track(_chunks(self.recipe.episodes), description="tokens"):
            tensors = self._kept(f"tokens/{heads}-{numbers.start}-{numbers.stop}", partial(refine, numbers))
            for number in numbers:
                objects = objects_of(self.episodes[number], self.scenes, self.runtime.device)
                batches.append((Tokens(**within(tensors, str(number))), objects))
        losses = partial(stages.decoder_losses, self.network.decoder, batches)
        self._fit("decoder", losses, self.recipe.decoder_steps, 3e-3, 0.1)


def _chunks(count: int) -> list[range]:
    return [range(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK)]
