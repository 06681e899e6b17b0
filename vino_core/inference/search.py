"""Windows against a bank: which compiled form of the bank the network gets."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import torch

from vino_core.bank.compiling import ClassSlots, compile_bank
from vino_core.bank.prepared import CLOSE, WHOLE, PreparedBank
from vino_core.bank.slots import Slots
from vino_core.inference.candidates import Candidates
from vino_core.modeling.compiled import CompiledBank
from vino_core.modeling.features import Batch
from vino_core.modeling.fusion.queries import Queries
from vino_core.modeling.fusion.spaces import Whitened, similarity
from vino_core.modeling.prompt_encoder import encode_prompts, unit_embeddings
from vino_core.modeling.tuning import Tuning
from vino_core.modeling.vino import Encoded, Predictions, Vino
from vino_core.modeling.weights import Weights
from vino_core.modeling.whitening import Moments, Whitening

CLOSE_BELOW = 0.7
"""A window under this share of its image's side is compared with the examples' close views."""
TEXT_SURE = 0.1
"""The proposer's own probability at which a description has surely been matched."""


@dataclass(frozen=True, eq=False)
class Survey:
    """The network's first half on one window, from which a fit tries several second halves."""

    network: Vino
    bank: CompiledBank
    encoded: Encoded

    @cached_property
    def queries(self) -> Queries:
        return self.network.score(self.encoded, self.bank)

    @torch.no_grad()
    def found(self, tuning: Tuning | None = None) -> Candidates:
        return Candidates.of(self.network.decode(self.encoded, self.bank, tuning)[0], masks=False)


def level_of(scale: float) -> int:
    return CLOSE if scale < CLOSE_BELOW else WHOLE


@torch.inference_mode()
def search(
    weights: Weights, bank: PreparedBank, batch: Batch, level: int, tuning: Tuning | None, asked: Collection[int]
) -> list[Predictions]:
    """For each window. They go through the network together, unless the bank depends on the window."""
    count = len(batch.scale)
    if bank.whitenings[level] and not bank.described and len(bank.label_ids) <= weights.config.network.shortlist:
        found = weights.network(batch, bank.compiled(level), tuning)
        return [found[index] for index in range(count)]
    alone = (batch[index : index + 1] for index in range(count))
    return [weights.network(one, compiled_for(weights, bank, one, level, asked), tuning)[0] for one in alone]


@torch.no_grad()
def survey(weights: Weights, bank: PreparedBank, window: Batch, level: int) -> Survey:
    compiled = compiled_for(weights, bank, window, level)
    return Survey(weights.network, compiled, weights.network.encode(window, compiled))


def compiled_for(
    weights: Weights, bank: PreparedBank, window: Batch, level: int, asked: Collection[int] = ()
) -> CompiledBank:
    """For a batch of one. The labels `asked` for are always among its classes."""
    if bank.whitenings[level] and not bank.described:
        compiled = bank.compiled(level)
    else:
        whitening = bank.whitenings[level] or Whitening.of(
            weights.prior.with_scene(Moments.of(window[0])), weights.variation
        )
        classes = [*bank.classes(level), *_described(window[0], bank, level)]
        compiled = compile_bank(classes, bank.negatives(None, level), whitening, weights.config)
    labels, most = compiled.classes.labels, weights.config.network.shortlist
    if len(labels) <= most:
        return compiled
    proposals = Whitened.of(window, compiled.whitening).read(window.boxes).vectors[0]
    best = similarity(compiled.classes.means.cosines(proposals)).amax(1)
    kept = torch.isin(labels, labels.new_tensor([*asked, *bank.described]))
    return compiled.narrowed(kept.index_fill(0, best.topk(most).indices, True))


def _described(window: Batch, bank: PreparedBank, level: int) -> list[ClassSlots]:
    """For a class that has only a text, the proposer's best match in this window stands in as its example."""
    if not bank.described:
        return []
    texts = torch.stack([torch.from_numpy(vector) for vector in bank.described.values()]).to(window.boxes)
    shift, scale = window.calibration.T
    best, proposals = ((texts @ unit_embeddings(window).T + shift) * scale).sigmoid().max(1)
    kept = best.topk(min(len(best), bank.config.network.shortlist)).indices.sort().values
    prompts = encode_prompts(window, window.boxes[proposals[kept]], float(window.aspect), window.scale)
    labels, gains = list(bank.described), (best / (best + TEXT_SURE / 2)).tolist()
    return [
        ClassSlots(
            labels[n],
            Slots().added([vector], bank.config.slot_rules, 0),
            bank.negatives(labels[n], level),
            gain=gains[n],
        )
        for n, vector in zip(kept.tolist(), prompts.flat().cpu().numpy(), strict=True)
    ]
