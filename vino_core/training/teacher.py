"""Model-labelled masks: SAM's, for training boxes that came without one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import torch
from PIL import Image
from rich.progress import Progress
from torch import Tensor
from torchvision.ops import roi_align

from vino_core.data.tensors import areas
from vino_core.modeling.config import Config
from vino_core.modeling.encoders.segmenter import Segmenter
from vino_core.runtime.device import Runtime
from vino_core.training.scenes import MASK_SIDE, Scene

OBJECTS_A_SCENE = 12


def teach_masks(
    scenes: Sequence[Scene],
    count: int,
    kept: Callable[[str, Callable[[], dict[str, Tensor]]], dict[str, Tensor]],
    config: Config,
    runtime: Runtime,
    progress: Progress,
) -> None:
    """Give masks to some objects of `count` scenes. `kept` stores what a function returns under a name."""
    segmenter = cache(partial(Segmenter, config.segmenter, runtime.device))

    def clear(scene: Scene) -> Tensor:
        return (~scene.truth.ignored & (areas(scene.truth.boxes) > 0.04**2)).nonzero()[:OBJECTS_A_SCENE, 0]

    def label(scene: Scene) -> dict[str, Tensor]:
        objects, masks = clear(scene), scene.truth.masks.clone()
        embedding = segmenter().embed(Image.fromarray(scene.features().pixels.numpy()))
        logits = segmenter().masks_in(embedding, scene.truth.boxes[objects]).cpu()
        each_its_own = list(scene.truth.boxes[objects].split(1))
        over_boxes = roi_align(logits[:, None], each_its_own, MASK_SIDE, logits.shape[-1], 1, aligned=True)
        masks[objects] = (over_boxes[:, 0] > 0).to(torch.uint8) * 255
        return {"masks": masks}

    bare = [scene for scene in scenes if not scene.truth.masks.any() and len(clear(scene)) >= OBJECTS_A_SCENE // 2]
    for scene in progress.track(bare[:count], description="teacher"):
        scene.truth = replace(scene.truth, **kept(f"teacher/{scene.path.stem}", partial(label, scene)))
