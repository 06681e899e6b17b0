"""Episodes: a bank drawn from some training scenes, and its evidence on another."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vino_core.bank.slots import Slots
from vino_core.bank.stacking import ClassSlots, stack_classes
from vino_core.data.tensors import Tensors, areas, iou
from vino_core.modeling.config import SlotRules
from vino_core.modeling.crops import CropAdapter
from vino_core.modeling.features import Features
from vino_core.modeling.fusion.evidence import Evidence, gather_evidence
from vino_core.modeling.fusion.spaces import Vectors, Whitened, similarity
from vino_core.modeling.prompt_encoder import Prompts, encode_prompts
from vino_core.modeling.whitening import Moments, Whitening, variation_of
from vino_core.training.scenes import Scene

CPU = torch.device("cpu")
OBJECTS_A_KIND = 60
Instance = tuple[int, int]
"""A scene, and one of its objects."""


@dataclass(frozen=True, eq=False)
class Targets(Tensors):
    """The objects of the bank's classes in the target scene."""

    scene: Tensor
    objects: Tensor  # N; indices into the scene's truth
    classes: Tensor  # N


@dataclass(frozen=True)
class Episode:
    evidence: Evidence
    targets: Targets


class Library:
    """Every object of every scene as a prompt, from which episodes are drawn."""

    def __init__(self, scenes: Sequence[Scene], indices: Iterable[int]) -> None:
        """`indices` counts through `scenes`; it is where a progress bar goes."""
        self.scenes = scenes
        self.prompts: list[Prompts] = []
        self.moments: list[Moments] = []
        crops: dict[Instance, Prompts] = {}
        for index in indices:
            scene = scenes[index]
            features = scene.features().to(CPU)
            self.prompts.append(self._encode(index, features, scene.truth.boxes).half())
            self.moments.append(Moments.of(features).half())
            for item in scene.cropped:
                canvas, box = scene.crop(item)
                crops[index, item] = encode_prompts(canvas.to(CPU), box[None], 1, 1)
        in_scenes = [self.prompts[scene][item : item + 1].to(CPU) for scene, item in crops]
        self.adapter = CropAdapter.fit(Prompts.join(list(crops.values())), Prompts.join(in_scenes))
        self.crops = {instance: self.adapter(prompt) for instance, prompt in crops.items()}
        self.prior = Moments.pooled(self.moments)
        self.sources = [(int(scene.place.domain), int(scene.place.source)) for scene in scenes]
        self.zooms = [math.log(scene.place.scale) for scene in scenes]
        self.instances = self._clear_instances()
        kinds = [
            kind[:: math.ceil(len(kind) / OBJECTS_A_KIND)]
            for domain in self.instances.values()
            for kind in domain.values()
        ]
        self.variation = variation_of([torch.stack([self.prompts[s].inside[i] for s, i in k]).float() for k in kinds])

    def _encode(self, index: int, features: Features, boxes: Tensor) -> Prompts:
        place = self.scenes[index].place
        return encode_prompts(features, boxes, float(place.aspect), float(place.scale))

    def _clear_instances(self) -> dict[int, dict[int, list[Instance]]]:
        """By domain and label, the objects that a user might pick: whole, and not among the domain's smallest."""
        sizes = defaultdict(list)
        for scene, (domain, _) in zip(self.scenes, self.sources, strict=True):
            sizes[domain].append(areas(scene.truth.boxes).sqrt())
        floors = {domain: min(0.033, 0.6 * float(torch.cat(found).median())) for domain, found in sizes.items()}
        instances: dict[int, dict[int, list[Instance]]] = defaultdict(lambda: defaultdict(list))
        for index, (scene, (domain, _)) in enumerate(zip(self.scenes, self.sources, strict=True)):
            clear = ~scene.truth.ignored & (areas(scene.truth.boxes).sqrt() > floors[domain])
            for item in clear.nonzero()[:, 0].tolist():
                instances[domain][int(scene.truth.labels[item])].append((index, item))
        return instances

    def draw(self, rng: random.Random) -> Episode:
        while True:
            home = rng.randrange(len(self.scenes))
            as_crops = rng.random() < 0.2
            if examples := self._examples(home, as_crops, rng):
                break
        foreign = rng.randrange(len(self.scenes))
        target = foreign if rng.random() < 0.1 and self.sources[foreign][0] != self.sources[home][0] else home
        scene = self.scenes[target]
        features = scene.features().to(CPU)
        supports = sorted({index for instances in examples.values() for index, _ in instances})
        sample = [self.moments[index] for index in rng.sample(supports, min(len(supports), 12))]
        moments = self.prior.with_scene(self.moments[target]) if as_crops else Moments.pooled(sample)
        whitening = Whitening.of(moments, self.variation)

        looseness = rng.gauss(0.04, 0.1) if rng.random() < 0.25 else 0
        rules = SlotRules(slots=rng.choice([5, 5, 10, 16]))
        slots = [
            self._slots([self._prompt(i, as_crops, looseness) for i in found], rules) for found in examples.values()
        ]
        classes = [ClassSlots(positives) for positives in slots]
        if not as_crops and rng.random() < 0.25:
            classes = self._corrected(classes, list(examples), rng.choice(supports), whitening, rules, rng)

        image, stacked = Whitened(features, whitening), stack_classes(classes, Slots(), features)
        evidence = gather_evidence(image, stacked, float(scene.place.aspect), float(scene.place.scale))
        matches = (scene.truth.labels[:, None] == torch.tensor(list(examples))) & (target == home)
        objects, owners = (column.clone() for column in matches.nonzero().unbind(1))
        return Episode(evidence.half(), Targets(torch.tensor(target), objects, owners))

    def _examples(self, home: int, as_crops: bool, rng: random.Random) -> dict[int, list[Instance]]:
        """For some classes of `home` and some that it lacks, examples at about its zoom; a few of them are wrong."""
        domain = self.instances[self.sources[home][0]]
        present = sorted(set(self.scenes[home].truth.labels.tolist()) & set(domain))
        absent = sorted(set(domain) - set(present))
        labels = rng.sample(present, min(len(present), rng.choice([1, 2, 3, 8, 8])))
        labels += rng.sample(absent, min(len(absent), rng.choice([0, 0, 1, 1, 2, 4, 10])))
        shots, same_image = rng.choice([1, 2, 3, 5, 5, 5, 5, 8, 16]), not as_crops and rng.random() < 0.1
        examples = {}
        for label in labels:
            pool = [i for i in domain[label] if i in self.crops] if as_crops else domain[label]
            own = [i for i in pool if i[0] == home] if same_image else []
            others = [i for i in rng.sample(pool, min(len(pool), 100)) if self.sources[i[0]] != self.sources[home]]
            others.sort(key=lambda i: abs(self.zooms[i[0]] - self.zooms[home]) + 0.6 * rng.random())
            if chosen := rng.sample(own, min(len(own) // 2, 3)) or others[:shots]:
                if len(chosen) > 3 and not as_crops and rng.random() < 0.06:
                    chosen[rng.randrange(len(chosen))] = rng.choice(domain[rng.choice(sorted(domain))])
                examples[label] = chosen
        return examples

    def _prompt(self, instance: Instance, as_crop: bool, looseness: float) -> Prompts:
        """`looseness` is the log of how much larger than the object this episode's user draws its box."""
        if as_crop:
            return self.crops[instance]
        prompt = self.prompts[instance[0]][instance[1] : instance[1] + 1].to(CPU)
        size = prompt.shape[:, :1] + looseness
        shape = torch.cat([size, prompt.shape[:, 1:2], size.square(), prompt.shape[:, 3:]], 1)
        return replace(prompt, shape=shape)

    @staticmethod
    def _slots(prompts: Sequence[Prompts], rules: SlotRules) -> Slots:
        joined = Prompts.join(prompts)
        return Slots().added(joined.flat().numpy(), rules, joined.inside[0].numel())

    def _corrected(
        self,
        classes: list[ClassSlots],
        labels: list[int],
        index: int,
        whitening: Whitening,
        rules: SlotRules,
        rng: random.Random,
    ) -> list[ClassSlots]:
        """Add negatives as a user would: the likeliest mistakes in another scene."""
        truth, features = self.scenes[index].truth, self.scenes[index].features().to(CPU)
        centres = Vectors.of(stack_classes(classes, Slots(), features).mean, whitening)
        scores = similarity(centres.cosines(Whitened(features, whitening).proposals))
        overlap = iou(features.boxes[:, None], truth.boxes)
        corrected = []
        for item, label, score in zip(classes, labels, scores, strict=True):
            wrong = (overlap * (truth.labels == label)).amax(1) < 0.1
            mistakes = (score + 2 * wrong).topk(10).indices[rng.sample(range(10), rng.randint(1, 5))]
            negatives = self._slots([self._encode(index, features, features.boxes[mistakes])], rules)
            corrected.append(
                replace(item, negatives=negatives) if wrong[mistakes].all() and rng.random() < 0.8 else item
            )
        return corrected
