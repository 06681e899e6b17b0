"""CLIP on crops: the paper's prompt encoder, used here for a second look at doubtful detections."""

import io
import json
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.boxes import Box
from vino_core.data.images import Picture
from vino_core.data.tensors import within
from vino_core.modeling.encoders.hub import pretrained_file, pretrained_tensors
from vino_core.modeling.encoders.pixels import CLIP_COLOURS, standardise

# Half of CLIP's own side, at a quarter of the cost: most objects have no more pixels than this.
SIDE = 112


def clip_crop(picture: Picture, box: Box) -> Image.Image:
    return picture.render(box, (SIDE, SIDE))


def crop_jpeg(picture: Picture, box: Box) -> bytes:
    """Kept with each example, so that CLIP need not run, or even download, until it is wanted."""
    file = io.BytesIO()
    clip_crop(picture, box).save(file, "JPEG", quality=90)
    return file.getvalue()


class CropEncoder:
    def __init__(self, source: str, device: torch.device) -> None:
        from open_clip.model import CLIP, resize_pos_embed

        config = json.loads(pretrained_file(source, "open_clip_config.json").read_bytes())["model_cfg"]
        config["vision_cfg"]["image_size"] = SIDE
        with torch.device("meta"):
            model = CLIP(**config)
        state = pretrained_tensors(source, "open_clip_model.safetensors")
        resize_pos_embed(state, model)
        model.visual.load_state_dict(within(state, "visual"), assign=True)
        self.tower, self.device = model.visual.to(device, torch.float32).eval(), device

    @torch.no_grad()
    def __call__(self, crops: Sequence[Image.Image]) -> Tensor:
        pixels = torch.from_numpy(np.stack([np.asarray(crop) for crop in crops])).to(self.device)
        return normalize(self.tower(standardise(pixels, CLIP_COLOURS)), dim=-1)
