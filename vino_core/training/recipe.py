"""How long each part of a training run is. The defaults are the lengths that the shipped weights had."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    scenes: int = 4300
    taught_scenes: int = 860
    episodes: int = 13000
    alignment_steps: int = 4000
    region_steps: int = 24000
    decoder_steps: int = 1800
    seed: int = 0
