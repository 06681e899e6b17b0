"""From stored examples to their derived values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from torch import Tensor

from vino_core.bank.canvas import on_canvas, without_margin
from vino_core.bank.derived import Embedded, example_key, pack_moments, scene_key
from vino_core.bank.examples import Example, view_box
from vino_core.bank.places import look_of
from vino_core.data.boxes import placed_in, sides, size_of
from vino_core.data.digests import DIGEST_LENGTH
from vino_core.data.images import Picture, load_picture
from vino_core.data.windows import SHARE, Window
from vino_core.modeling.box_bias import biases_of
from vino_core.modeling.crops import CropAdapter
from vino_core.modeling.encoders.clip import crop_jpeg
from vino_core.modeling.features import Batch
from vino_core.modeling.fusion.attention import MAPS
from vino_core.modeling.heads.views import Views
from vino_core.modeling.prompt_encoder import encode_prompts
from vino_core.modeling.weights import Weights
from vino_core.modeling.whitening import Moments
from vino_core.runtime.jobs import Job

BOXES_A_STEP = 100


def embed_boxes(examples: Sequence[Example], pictures: Mapping[str, bytes], weights: Weights) -> Job[dict[str, bytes]]:
    """One pass for each window, however many boxes it holds."""
    users = defaultdict(list)
    for example in examples:
        for index, view in enumerate(example.views):
            users[view.key].append((example, index))
    derived, crops, looks = {}, {}, {}
    prompts: dict[tuple[Example, int], Tensor] = {}
    decoded = lru_cache(1)(lambda digest: load_picture(pictures[digest]))
    for key, views in sorted(users.items(), key=lambda item: item[0][-DIGEST_LENGTH:]):
        first = views[0][0].views[views[0][1]]
        picture = decoded(first.picture)
        window, whole_look = placed_in(first.window, picture.box), look_of(picture)
        (features,) = yield [Window(picture, window, share=SHARE)]
        derived[scene_key(key)] = pack_moments(Moments.of(features))
        for start in range(0, len(views), BOXES_A_STEP):
            step = views[start : start + BOXES_A_STEP]
            boxes = [example.views[index].box for example, index in step]
            scales = [size_of(example.views[0].box) / size_of(example.views[index].box) for example, index in step]
            tensor, aspect = features.boxes.new_tensor, sides(window)[0] / sides(window)[1]
            seen = encode_prompts(features, tensor(boxes), aspect, tensor(scales))
            encoded = (
                replace(seen, bias=_biases(weights, Batch.of([features], [aspect], [1]), tensor(boxes))).flat().cpu()
            )
            for (example, index), prompt in zip(step, encoded, strict=True):
                prompts[example, index] = prompt
                if index == 0:
                    looks[example] = whole_look, look_of(picture, example.views[0].box)
                if index == len(example.views) - 1:
                    crops[example] = crop_jpeg(picture, view_box(example.views[index], picture))
            yield []
    for example in examples:
        flat = [prompts[example, index] for index in range(len(example.views))]
        derived[example_key(example)] = Embedded.of(flat, crops[example], looks[example]).to_bytes()
    return derived


def _biases(weights: Weights, window: Batch, boxes: Tensor) -> Tensor:
    """How a user's boxes differ from those that the region head draws there, knowing nothing of their class."""
    views = Views.cut(window, boxes[None], boxes.new_zeros(1, len(boxes), MAPS, *window.grid), boxes[None]).blind()
    return biases_of(boxes, weights.network.region(views).boxes(views.frames), weights.config.bias_prior)


def embed_crop(example: Example, pictures: Mapping[str, bytes], adapter: CropAdapter) -> Job[bytes]:
    crop = without_margin(load_picture(pictures[example.views[0].picture]).pixels)
    window, box = on_canvas(crop)
    (features,) = yield [window]
    prompt = adapter(encode_prompts(features, features.boxes.new_tensor([box]), 1, 1))
    alone = Picture(crop, *crop.size)
    return Embedded.of([prompt.flat()[0]], crop_jpeg(alone, alone.box)).to_bytes()
