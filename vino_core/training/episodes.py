"""Episodes: a bank drawn from some training scenes, and another scene to search with it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import torch

from vino_core.bank.compiling import ClassSlots, compile_bank
from vino_core.bank.slots import Slots
from vino_core.data.tensors import iou
from vino_core.modeling.compiled import CompiledBank
from vino_core.modeling.config import Config, SlotRules
from vino_core.modeling.features import Batch
from vino_core.modeling.fusion.spaces import Vectors, Whitened, similarity
from vino_core.modeling.prompt_encoder import Prompts, encode_prompts
from vino_core.modeling.whitening import Moments, Whitening
from vino_core.training.library import CPU, Instance, Library
from vino_core.training.objects import Targets
from vino_core.training.scenes import Scene

TARGETS_A_BANK, WHITENING_SCENES = 3, 6


@dataclass(frozen=True)
class Episode:
    batch: Batch
    bank: CompiledBank
    targets: Targets


def draw_episodes(library: Library, config: Config, rng: Random, device: torch.device) -> Iterator[Episode]:
    """A few that share one bank. Some have their scale misjudged, and some a scene of another domain."""
    scenes = library.scenes
    examples: dict[int, list[Instance]] = {}
    while not examples:
        targets, as_crops = _targets(scenes, rng), rng.random() < 0.15
        examples = _examples(library, targets, as_crops, rng)
    supports = sorted({index for instances in examples.values() for index, _ in instances})
    shown = targets[:1] if as_crops else rng.sample(supports, min(len(supports), WHITENING_SCENES))
    moments = [Moments.of(scenes[index].features().to(CPU)) for index in shown]
    pooled = library.prior.with_scene(moments[0]) if as_crops else Moments.pooled(moments)
    whitening = Whitening.of(pooled, library.variation)

    looseness = rng.gauss(0.04, 0.1) if not as_crops and rng.random() < 0.25 else 0
    rules = SlotRules(slots=rng.choice([5, 16, 16]))
    classes = [
        ClassSlots(number, _slots(_loosened(library.prompts(found, as_crops), looseness), rules))
        for number, found in enumerate(examples.values())
    ]
    if not as_crops and rng.random() < 0.2:
        corrected = scenes[rng.choice(supports)]
        pairs = zip(classes, examples, strict=True)
        classes = list(_with_negatives(list(pairs), corrected, whitening, rules, rng))
    bank = compile_bank(classes, Slots(), whitening.to(device), config)

    domain, foreign = scenes[targets[0]].domain, rng.randrange(len(scenes))
    for index in targets + [foreign] * (rng.random() < 0.3 and scenes[foreign].domain != domain):
        scene = scenes[index]
        matches = (scene.truth.labels[:, None] == torch.tensor(list(examples))) & (scene.domain == domain)
        objects, owners = (column.clone() for column in matches.nonzero().unbind(1))
        misjudged = math.exp(rng.gauss(0, 0.6)) if rng.random() < 0.15 else 1
        yield Episode(scene.batch(device, misjudged), bank, Targets(torch.tensor(index), objects, owners))


def _targets(scenes: Sequence[Scene], rng: Random) -> list[int]:
    """Of one domain and about one zoom, and at most half of its scenes."""
    first = rng.choice(scenes)
    same = [index for index, scene in enumerate(scenes) if scene.domain == first.domain]
    same.sort(key=lambda index: abs(scenes[index].zoom - first.zoom) + 0.6 * rng.random())
    return same[: min(TARGETS_A_BANK, (len(same) + 1) // 2)]


def _examples(library: Library, targets: list[int], as_crops: bool, rng: Random) -> dict[int, list[Instance]]:
    """For some classes that the targets have and some that they lack, examples from other images. A few are wrong."""
    scenes, first = library.scenes, library.scenes[targets[0]]
    domain, sources = library.instances[first.domain], {scenes[index].source for index in targets}
    present = sorted({label for index in targets for label in scenes[index].truth.labels.tolist()} & set(domain))
    absent = sorted(set(domain) - set(present))
    labels = rng.sample(present, min(len(present), rng.choice([1, 2, 3, 8, 16, 16])))
    labels += rng.sample(absent, min(len(absent), rng.choice([0, 0, 1, 2, 4, 10])))
    shots, same_image = rng.choice([1, 2, 3, 5, 5, 5, 5, 8, 16, 16]), not as_crops and rng.random() < 0.1
    zoom_spread, examples = rng.choice([0.6] * 6 + [10]), {}
    for label in labels:
        pool = [i for i in domain[label] if i in library.crop_rows] if as_crops else domain[label]
        own = [i for i in pool if i[0] == targets[0]] if same_image else []
        others = [i for i in rng.sample(pool, min(len(pool), 100)) if scenes[i[0]].source not in sources]
        others.sort(key=lambda i: abs(scenes[i[0]].zoom - first.zoom) + zoom_spread * rng.random())
        if chosen := rng.sample(own, min(len(own) // 2, 3)) or others[:shots]:
            if len(chosen) > 3 and not as_crops and rng.random() < 0.04:
                chosen[rng.randrange(len(chosen))] = rng.choice(domain[rng.choice(sorted(domain))])
            examples[label] = chosen
    return examples


def _loosened(prompts: Prompts, looseness: float) -> Prompts:
    """`looseness` is the log of how much larger than the object this user draws its box."""
    size = prompts.shape[:, :1] + looseness
    return replace(prompts, shape=torch.cat([size, prompts.shape[:, 1:2], size.square(), prompts.shape[:, 3:]], 1))


def _slots(prompts: Prompts, rules: SlotRules) -> Slots:
    return Slots().added(prompts.flat().numpy(), rules, prompts.inside[0].numel())


def _with_negatives(
    classes: list[tuple[ClassSlots, int]], scene: Scene, whitening: Whitening, rules: SlotRules, rng: Random
) -> Iterator[ClassSlots]:
    """As a user would add them: the likeliest mistakes in another scene. Each class comes with its true label."""
    batch = scene.batch(CPU)
    proposals, features = Whitened.of(batch, whitening).read(batch.boxes).vectors[0], batch[0]
    overlap = iou(features.boxes[:, None], scene.truth.boxes)
    for item, label in classes:
        slots = Prompts.from_flat(torch.stack([*map(torch.from_numpy, item.positives.vectors)]), *whitening.dimensions)
        scores = similarity(proposals.cosines(Vectors.of(slots, whitening))).mean(1)
        wrong = (overlap * (scene.truth.labels == label)).amax(1) < 0.1
        mistakes = (scores + 2 * wrong).topk(10).indices[rng.sample(range(10), rng.randint(1, 5))]
        prompts = encode_prompts(features, features.boxes[mistakes], float(features.aspect), features.scale)
        yield replace(item, negatives=_slots(prompts, rules)) if wrong[mistakes].all() and rng.random() < 0.8 else item
