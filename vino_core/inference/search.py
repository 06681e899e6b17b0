"""One window against one bank: shortlist the classes, gather evidence, and run the trained network."""

from dataclasses import replace

import torch
from torch import Tensor

from vino_core.bank.prepared import CLOSE, WHOLE, PreparedBank
from vino_core.bank.slots import Slots
from vino_core.bank.stacking import ClassSlots, stack_classes
from vino_core.data.tensors import shifted
from vino_core.modeling.config import SlotRules
from vino_core.modeling.features import Features
from vino_core.modeling.fusion.evidence import gather_evidence
from vino_core.modeling.fusion.spaces import Vectors, Whitened, similarity
from vino_core.modeling.habits import likely_offsets
from vino_core.modeling.prompt_encoder import encode_prompts, unit_embeddings
from vino_core.modeling.vino import Candidates, ran_out
from vino_core.modeling.weights import Weights
from vino_core.modeling.whitening import Moments, Whitening

SHORTLIST = 32
CLOSE_BELOW = 0.7
"""A window under this share of its image's side is compared with the examples' close views."""
TEXT_SURE = 0.1
"""The proposer's own probability at which a description has surely been matched."""


@torch.inference_mode()
def search(
    weights: Weights, features: Features, bank: PreparedBank, aspect: float, scale: float
) -> tuple[Candidates, bool]:
    """Candidates whose classes are label ids, and whether the queries ran out."""
    config, level = weights.config, CLOSE if scale < CLOSE_BELOW else WHOLE
    whitening = bank.whitenings[level] or Whitening.of(
        weights.prior.with_scene(Moments.of(features)), weights.variation
    )
    image = Whitened(features, whitening)
    labels = _shortlist(image, bank, level)
    classes, trust = [bank.class_slots(label, level) for label in labels], [1.0] * len(labels)
    for label, box, sureness in _described(features, bank):
        prompt = encode_prompts(features, box[None], aspect, scale).flat().cpu().numpy()
        labels.append(label)
        classes.append(ClassSlots(Slots().added(prompt, SlotRules(), 0), bank.negatives(label, level)))
        trust.append(sureness)

    stacked = stack_classes(classes, bank.negatives(None, level), features)
    evidence = gather_evidence(image, stacked, aspect, scale)
    selection = weights.network.select(evidence, config.fusion, config.alignment)
    found = weights.network(features, evidence, selection)
    scores = found.scores * found.scores.new_tensor(trust)[found.classes]
    boxes = shifted(found.boxes, likely_offsets(stacked.mean, stacked.examples)[found.classes]).clamp(0, 1)
    labelled = found.classes.new_tensor(labels)[found.classes]
    return replace(found, boxes=boxes, scores=scores, classes=labelled), ran_out(selection)


def _shortlist(image: Whitened, bank: PreparedBank, level: int) -> list[int]:
    """The classes whose best match in this window is best, by the frozen similarity."""
    if len(bank.label_ids) <= SHORTLIST:
        return list(bank.label_ids)
    best = similarity(Vectors.of(bank.means[level], image.whitening).cosines(image.proposals)).amax(1)
    return [bank.label_ids[index] for index in sorted(best.topk(SHORTLIST).indices.tolist())]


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
