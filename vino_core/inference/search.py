"""One window against one bank: shortlist the classes, gather evidence, and run the trained network."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from vino_core.bank.prepared import CLOSE, WHOLE, PreparedBank
from vino_core.bank.slots import Slots
from vino_core.bank.stacking import ClassSlots, stack_classes
from vino_core.data.tensors import iou, shifted
from vino_core.modeling.config import SlotRules
from vino_core.modeling.features import Features
from vino_core.modeling.fusion.evidence import Evidence, distance_ratios, gather_evidence
from vino_core.modeling.fusion.spaces import Vectors, Whitened, similarity
from vino_core.modeling.habits import likely_offsets
from vino_core.modeling.prompt_encoder import encode_prompts, unit_embeddings
from vino_core.modeling.tuning import Tuning
from vino_core.modeling.vino import Candidates, Network, Selection, ran_out
from vino_core.modeling.weights import Weights
from vino_core.modeling.whitening import Moments, Whitening

SHORTLIST = 32
CLOSE_BELOW = 0.7
"""A window under this share of its image's side is compared with the examples' close views."""
SCALARS_WEIGHT = 0.06
"""Of the standardised evidence in a probe's input, beside vectors of unit length."""
COPY_RATIO, CONTRAST_RATIO = 0.5, 0.7
"""Of `distance_ratios`. All things in one image are somewhat alike, so only a negative that is known to be another
kind of object gets the looser one. Lesser likeness is left to the alignment head."""
TEXT_SURE = 0.1
"""The proposer's own probability at which a description has surely been matched."""


@dataclass(frozen=True, eq=False)
class Survey:
    """All of a window's queries against a bank's classes, before any is selected."""

    image: Whitened
    evidence: Evidence
    every: Selection
    labels: Tensor  # C; the label id of each class
    trust: Tensor  # C
    habits: Tensor  # C, 4
    copy_ratios: Tensor  # C

    @cached_property
    def unlike_negatives(self) -> Tensor:
        """C x Q factors for the scores, which remove near copies of a negative."""
        return (20 * (distance_ratios(self.evidence.scalars) - self.copy_ratios[:, None])).sigmoid()

    def fitting(self, boxes: Tensor) -> Tensor:
        """The query that fits each box best. A loose one could slip past a negative, and then tighten."""
        return iou(boxes[:, None], self.evidence.queries).argmax(1)

    def probe_inputs(self) -> tuple[Tensor, Tensor]:
        """Q x D vectors, and the Q x 1 logits of the queries' best scores."""
        best, classes = self.every.scores.max(0)
        peaks = self.image.regions(self.evidence.queries[len(self.image.features.boxes) :])[0]
        scalars = self.every.standard[classes, torch.arange(len(best), device=best.device)]
        vectors = torch.cat([Vectors.join([self.image.proposals, peaks]).flat(), SCALARS_WEIGHT * scalars], 1)
        return vectors, best.logit(1e-5)[:, None]


def level_of(scale: float) -> int:
    return CLOSE if scale < CLOSE_BELOW else WHOLE


@torch.no_grad()
def survey(
    weights: Weights, features: Features, bank: PreparedBank, aspect: float, scale: float, asked: Collection[int] = ()
) -> Survey:
    """`scale` is the window's side over a scene's. The labels `asked` for are always among the classes."""
    config, level = weights.config, level_of(scale)
    whitening = bank.whitenings[level] or Whitening.of(
        weights.prior.with_scene(Moments.of(features)), weights.variation
    )
    image = Whitened(features, whitening)
    labels = _shortlist(image, bank, level, asked)
    classes, trust = [bank.class_slots(label, level) for label in labels], [1.0] * len(labels)
    for label, box, sureness in _described(features, bank):
        prompt = encode_prompts(features, box[None], aspect, scale).flat().cpu().numpy()
        labels.append(label)
        classes.append(ClassSlots(Slots().added(prompt, SlotRules(), 0), bank.negatives(label, level)))
        trust.append(sureness)

    stacked = stack_classes(classes, bank.negatives(None, level), features)
    evidence = gather_evidence(image, stacked, aspect, scale)
    every, like = weights.network.align(evidence, config.fusion, config.alignment), features.boxes
    ratios = like.new_tensor([CONTRAST_RATIO if bank.contrasted & {label, None} else COPY_RATIO for label in labels])
    habits = likely_offsets(stacked.mean, stacked.examples)
    return Survey(
        image, evidence, every, torch.tensor(labels, device=like.device), like.new_tensor(trust), habits, ratios
    )


@torch.no_grad()
def search(network: Network, seen: Survey, tuning: Tuning | None = None) -> tuple[Candidates, bool]:
    """Candidates whose classes are label ids, and whether the queries ran out."""
    every, habits, tuned = seen.every, seen.habits, None
    if tuning:
        covered = tuning.covers(seen.labels)
        habits = habits * (1 - tuning.strength * covered[:, None])
        tuned = (tuning.region, covered) if tuning.region else None
        if tuning.presence:
            every = replace(every, presence=every.presence + covered[:, None] * tuning.presence(*seen.probe_inputs()).T)
    selection = every.likeliest()
    found = network(seen.image.features, seen.evidence, selection, tuned)
    scores = found.scores * seen.trust[found.classes] * seen.unlike_negatives[found.classes, seen.fitting(found.boxes)]
    boxes = shifted(found.boxes, habits[found.classes]).clamp(0, 1)
    return replace(found, boxes=boxes, scores=scores, classes=seen.labels[found.classes]), ran_out(selection)


def _shortlist(image: Whitened, bank: PreparedBank, level: int, asked: Collection[int]) -> list[int]:
    """The classes whose best match in this window is best, by the frozen similarity."""
    if len(bank.label_ids) <= SHORTLIST:
        return list(bank.label_ids)
    best = similarity(Vectors.of(bank.means[level], image.whitening).cosines(image.proposals)).amax(1)
    likely = {bank.label_ids[index] for index in best.topk(SHORTLIST).indices.tolist()}
    return [label for label in bank.label_ids if label in likely or label in asked]


def _described(features: Features, bank: PreparedBank) -> list[tuple[int, Tensor, float]]:
    """For a class that has only a text, the proposer's best match in this window stands in as its example."""
    if not bank.described:
        return []
    texts = torch.stack([torch.from_numpy(vector) for vector in bank.described.values()]).to(features.boxes)
    shift, gain = features.calibration.T
    best, proposals = ((texts @ unit_embeddings(features).T + shift) * gain).sigmoid().max(1)
    labels, sureness = list(bank.described), (best / (best + TEXT_SURE / 2)).tolist()
    kept = sorted(best.topk(min(len(best), SHORTLIST)).indices.tolist())
    return [(labels[index], features.boxes[proposals[index]], sureness[index]) for index in kept]
