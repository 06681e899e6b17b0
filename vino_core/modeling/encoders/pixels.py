"""The colour scaling that each pretrained network expects."""

import torch
from torch import Tensor, nn

Colours = tuple[tuple[float, float, float], tuple[float, float, float]]
CLIP_COLOURS: Colours = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
IMAGENET_COLOURS: Colours = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def standardise(pixels: Tensor, colours: Colours) -> Tensor:
    """B x H x W x 3 bytes to B x 3 x H x W floats."""
    mean, deviation = (torch.tensor(colours, device=pixels.device)[..., None, None] * 255).unbind()
    # Channels go first while they are still bytes: arithmetic along a last axis of three is several times slower.
    return (pixels.permute(0, 3, 1, 2).contiguous().float() - mean) / deviation


class PatchEmbedding(nn.Module):
    def __init__(self, convolution: nn.Conv2d, colours: Colours) -> None:
        super().__init__()
        self.convolution, self.colours = convolution, colours

    def forward(self, pixels: Tensor) -> Tensor:
        """B x H x W x 3 bytes to B x rows x columns x width."""
        patches: Tensor = self.convolution(standardise(pixels, self.colours))
        return patches.permute(0, 2, 3, 1)
