"""The unit of work for the backbones."""

from dataclasses import dataclass

from vino_core.data.boxes import Box
from vino_core.data.images import Picture

SHARE = 0.75
"""Of the backbones' patches, in an ordinary pass."""


@dataclass(frozen=True)
class Window:
    """A part of a picture for one pass of the backbones."""

    picture: Picture
    box: Box
    flipped: bool = False
    share: float = 1.0
    """Of the usual number of patches."""

    @property
    def key(self) -> tuple[str, Box, bool, float]:
        """Windows with equal keys have equal features."""
        return self.picture.digest, self.box, self.flipped, self.share
