"""A whole training run. Every step leaves its result in the run's folder, so the same command resumes it."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, cached_property, partial
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import TypeVar

import torch
from rich.progress import Progress
from safetensors.torch import load_file, save
from torch import Tensor, nn

from vino_core.data.digests import digest_of
from vino_core.data.formats.coco import read_coco
from vino_core.data.tensors import Tensors, under, within, write_tensors
from vino_core.errors import InputError
from vino_core.modeling.config import Config
from vino_core.modeling.heads.alignment import AlignmentHead
from vino_core.modeling.losses import Losses
from vino_core.modeling.tokens import Tokens
from vino_core.modeling.vino import Vino
from vino_core.modeling.weights import Weights
from vino_core.runtime.backbones import Backbones, builders
from vino_core.runtime.device import Runtime
from vino_core.runtime.int8 import measure_ranges
from vino_core.runtime.rendering import render
from vino_core.training.episodes import Episode, draw_episodes
from vino_core.training.library import Library, read_scenes
from vino_core.training.objects import Targets, objects_of
from vino_core.training.optimiser import fit
from vino_core.training.recipe import Recipe
from vino_core.training.regions import RegionLosses
from vino_core.training.scenes import Draft, Scene, cache_scene, plan_scenes
from vino_core.training.stages import Searched, decoder_losses, selector_losses, tokens_of
from vino_core.training.teacher import teach_masks

VERSION = 4
"""Raise it whenever the files in a run's folder change their meaning."""
CHUNK = 100
CALIBRATION_IMAGES = 32

Sample = TypeVar("Sample", bound=Tensors)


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
        if not record.exists():
            record.write_text(text)
        torch.manual_seed(recipe.seed)
        self.network = Vino(config.network).to(runtime.device).eval()
        self.network.region.mixed_precision = runtime.mixed_precision

    @torch.no_grad()
    def train(self) -> Weights:
        self.train_selector()
        self.train_region()
        self.train_decoder()
        library = self.library
        return Weights(self.config, self.network, self.ranges, library.adapter, library.prior, library.variation)

    def _kept(self, name: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        path = self.folder / f"{name}.safetensors"
        if not path.exists():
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
        scenes = []
        for index, draft in enumerate(self.progress.track(self.plan, description="scenes")):
            path = self.folder / "scenes" / f"{index:05}.safetensors"
            if not path.exists():
                cache_scene(draft(), backbones(), path)
            scenes.append(Scene(path))
        return scenes

    @cached_property
    def library(self) -> Library:
        indices = self.progress.track(range(len(self.scenes)), description="prompts")
        return Library(self.scenes, self._kept("library", partial(read_scenes, self.scenes, indices)))

    @cached_property
    def searched(self) -> list[tuple[Searched, Targets]]:
        return self._samples("searched", Searched, Searched.of)

    def train_selector(self) -> None:
        _standardise(self.network.selector, [searched.evidence[::8] for searched, _ in self.searched])
        losses = partial(selector_losses, self.network, self.searched, self.scenes)
        self._fit("selector", lambda _, rng: losses(rng), self.recipe.alignment_steps, 6e-3, 0.05)

    def train_region(self) -> None:
        teach_masks(self.scenes, self.recipe.taught_scenes, self._kept, self.config, self.runtime, self.progress)
        losses = RegionLosses(self.network, self.searched, self.scenes, self.recipe.seed)
        self._fit("region", losses, self.recipe.region_steps, 6e-3, 0.05, self.network.selector)

    def train_decoder(self) -> None:
        """On episodes that the other two have not seen."""
        before, device = (self.network.selector, self.network.region), self.runtime.device
        kept = self._samples("tokens", Tokens, tokens_of, *before)
        samples = [(tokens, objects_of(targets, self.scenes, device)) for tokens, targets in kept]
        _standardise(self.network.decoder.alignment, [tokens.pairs[0] for tokens, _ in samples])
        losses = partial(decoder_losses, self.network, samples)
        self._fit("decoder", lambda _, rng: losses(rng), self.recipe.decoder_steps, 3e-3, 0.1, *before)

    def _samples(
        self, name: str, kind: type[Sample], make: Callable[[Vino, Episode], Sample], *before: nn.Module
    ) -> list[tuple[Sample, Targets]]:
        def episodes(start: int) -> Iterator[Episode]:
            for number in count():
                rng = Random(f"{self.recipe.seed} {name} {start} {number}")
                yield from draw_episodes(self.library, self.config, rng, self.runtime.device)

        def chunk(start: int, size: int) -> dict[str, Tensor]:
            tensors: dict[str, Tensor] = {}
            for number, episode in enumerate(islice(episodes(start), size)):
                tensors |= under(f"{number}.sample", vars(make(self.network, episode)))
                tensors |= under(f"{number}.targets", vars(episode.targets))
            return tensors

        samples, folder = [], f"{name}-{_digest(*before)}"
        for start in self.progress.track(range(0, self.recipe.episodes, CHUNK), description=name):
            size = min(CHUNK, self.recipe.episodes - start)
            tensors = self._kept(f"{folder}/{start}-{size}", partial(chunk, start, size))
            for number in range(size):
                own = within(tensors, str(number))
                samples.append((kind(**within(own, "sample")), Targets(**within(own, "targets"))))
        return samples

    def _fit(
        self,
        name: str,
        losses: Callable[[int, Random], Losses],
        steps: int,
        rate: float,
        decay: float,
        *before: nn.Module,
    ) -> None:
        checkpoint = self.folder / f"{name}-{steps}-{self.recipe.episodes}-{_digest(*before)}.safetensors"
        module, seed = self.network.get_submodule(name), self.recipe.seed
        fit(module, losses, checkpoint, self.progress, steps=steps, rate=rate, decay=decay, seed=seed)


def _digest(*modules: nn.Module) -> str:
    """Of the trained parts that a file is made with. It is in the file's name, so that a stale one is never read."""
    state = nn.ModuleList(modules).state_dict()
    return digest_of(save({name: value.cpu().contiguous() for name, value in state.items()}))[:8]


def _standardise(head: AlignmentHead, evidence: Sequence[Tensor]) -> None:
    sample = torch.cat([part.flatten(0, 1) for part in evidence[:1000]]).float()
    head.mean.copy_(sample.mean(0))
    head.deviation.copy_(sample.std(0) + 1e-2)
