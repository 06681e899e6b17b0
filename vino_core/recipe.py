"""How long each part of a training run is. The defaults are the lengths that the shipped weights had."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    scenes: int = 2400
    taught_scenes: int = 60
    episodes: int = 7000
    alignment_steps: int = 2000
    region_steps: int = 9000
    decoder_steps: int = 1500
    seed: int = 0
