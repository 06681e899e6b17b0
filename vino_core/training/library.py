"""Every object of every training scene as a prompt, and the statistics that are fitted to them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from vino_core.data.tensors import areas, under, within
from vino_core.modeling.crops import CropAdapter
from vino_core.modeling.prompt_encoder import Prompts, encode_prompts
from vino_core.modeling.whitening import Moments, variation_of
from vino_core.training.scenes import Scene

CPU = torch.device("cpu")
OBJECTS_A_KIND = 60
PRIOR_SCENES = 600

Instance = tuple[int, int]
"""A scene, and one of its objects."""


class Library:
    def __init__(self, scenes: Sequence[Scene], tensors: Mapping[str, Tensor]) -> None:
        """`tensors` come from `read_scenes`."""
        self.scenes, self.instances = scenes, _clear_instances(scenes)
        self.adapter, self.prior = CropAdapter(**within(tensors, "adapter")), Moments(**within(tensors, "prior"))
        self.variation = tensors["variation"]
        self._boxes, self._crops = (Prompts(**within(tensors, name)) for name in ("boxes", "crops"))
        self._starts = [0, *accumulate(len(scene.truth.boxes) for scene in scenes)]
        cropped = [(index, item) for index, scene in enumerate(scenes) for item in scene.cropped]
        self.crop_rows = {instance: row for row, instance in enumerate(cropped)}

    def prompts(self, instances: Sequence[Instance], as_crops: bool = False) -> Prompts:
        if as_crops:
            return self._crops[[self.crop_rows[instance] for instance in instances]].to(CPU)
        return self._boxes[[self._starts[scene] + item for scene, item in instances]].to(CPU)


def read_scenes(scenes: Sequence[Scene], indices: Iterable[int]) -> dict[str, Tensor]:
    """`indices` counts through `scenes`; it is where a progress bar goes."""
    prompts, moments, crops, in_scenes = [], [], [], []
    for index in indices:
        scene = scenes[index]
        features = scene.features().to(CPU)
        seen = encode_prompts(features, scene.truth.boxes, float(scene.place.aspect), float(scene.place.scale))
        prompts.append(seen.half())
        if index < PRIOR_SCENES:
            moments.append(Moments.of(features).half())
        for item in scene.cropped:
            canvas, box = scene.crop(item)
            crops.append(encode_prompts(canvas.to(CPU), box[None], 1, 1))
            in_scenes.append(seen[[item]])
    adapter = CropAdapter.fit(Prompts.join(crops), Prompts.join(in_scenes))
    kinds = [
        torch.stack([prompts[scene].inside[item] for scene, item in kind[:: math.ceil(len(kind) / OBJECTS_A_KIND)]])
        for domain in _clear_instances(scenes).values()
        for kind in domain.values()
    ]
    records = {
        "boxes": Prompts.join(prompts),
        "crops": adapter(Prompts.join(crops)).half(),
        "adapter": adapter,
        "prior": Moments.pooled(moments),
    }
    tensors = {"variation": variation_of([kind.float() for kind in kinds])}
    for name, record in records.items():
        tensors |= under(name, vars(record))
    return tensors


def _clear_instances(scenes: Sequence[Scene]) -> dict[int, dict[int, list[Instance]]]:
    """By domain and label, the objects that a user might pick: whole, and not among the domain's smallest."""
    sizes = defaultdict(list)
    for scene in scenes:
        sizes[scene.domain].append(areas(scene.truth.boxes).sqrt())
    floors = {domain: min(0.033, 0.6 * float(torch.cat(found).median())) for domain, found in sizes.items()}
    instances: dict[int, dict[int, list[Instance]]] = defaultdict(lambda: defaultdict(list))
    for index, scene in enumerate(scenes):
        clear = ~scene.truth.ignored & (areas(scene.truth.boxes).sqrt() > floors[scene.domain])
        for item in clear.nonzero()[:, 0].tolist():
            instances[scene.domain][int(scene.truth.labels[item])].append((index, item))
    return instances
