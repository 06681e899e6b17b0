"""How long each part of a training run is. The defaults made the shipped weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    scenes: int = 5600
    taught_scenes: int = 400
    episodes: int = 9000
    alignment_steps: int = 3000
    region_steps: int = 24000
    decoder_steps: int = 2000
    seed: int = 0
