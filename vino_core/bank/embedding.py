"""From stored examples to their derived values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from vino_core.bank.crops import CropAdapter
from vino_core.bank.derived import Embedded, example_key, pack_moments, scene_key
from vino_core.bank.prompts import encode_prompts
from vino_core.bank.whitening import Moments
from vino_core.boxes import size_of
from vino_core.encoders.canvas import on_canvas, without_margin
from vino_core.encoders.clip import clip_crop
from vino_core.engine import Job, Window
from vino_core.examples import Example, view_box
from vino_core.images import Picture, load_picture
from vino_core.zoom import SHARE


def embed_boxes(examples: Sequence[Example], pictures: Mapping[str, bytes]) -> Job[dict[str, bytes]]:
    """One pass for each picture, however many boxes it holds."""
    users = defaultdict(list)
    for example in examples:
        for index, view in enumerate(example.views):
            users[view.picture].append((example, index))
    derived, crops = {}, {}
    prompts: dict[tuple[Example, int], Tensor] = {}
    for digest, views in users.items():
        picture = load_picture(pictures[digest])
        (features,) = yield [Window(picture, picture.box, share=SHARE)]
        derived[scene_key(digest)] = pack_moments(Moments.of(features))
        for example, index in views:
            view = example.views[index]
            box, scale = features.boxes.new_tensor([view.box]), size_of(example.views[0].box) / size_of(view.box)
            prompts[example, index] = encode_prompts(features, box, picture.width / picture.height, scale).flat()[0]
            if index == len(example.views) - 1:
                crops[example] = clip_crop(picture, view_box(view, picture))
    for example in examples:
        flat = [prompts[example, index] for index in range(len(example.views))]
        derived[example_key(example)] = Embedded.of(flat, crops[example]).to_bytes()
    return derived


def embed_crop(example: Example, pictures: Mapping[str, bytes], adapter: CropAdapter) -> Job[bytes]:
    crop = without_margin(load_picture(pictures[example.views[0].picture]).pixels)
    window, box = on_canvas(crop)
    (features,) = yield [window]
    prompt = adapter(encode_prompts(features, torch.tensor([box]).to(features.boxes), 1, 1))
    alone = Picture(crop, *crop.size)
    return Embedded.of([prompt.flat()[0]], clip_crop(alone, alone.box)).to_bytes()
