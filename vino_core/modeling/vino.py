"""The network: the paper's figure, from the backbones' features and a bank to scored boxes and masks.

No shape in it depends on the data, and nothing waits for the device, once `k` is given.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from vino_core.data.tensors import Tensors, pick, shifted
from vino_core.modeling.compiled import CompiledBank
from vino_core.modeling.config import NetworkConfig
from vino_core.modeling.decoder import Decoder
from vino_core.modeling.features import Batch
from vino_core.modeling.fusion.attention import Fused, fuse
from vino_core.modeling.fusion.evidence import EVIDENCE, Evidence, detail_evidence, gather_evidence, rivals_for
from vino_core.modeling.fusion.queries import Queries, peak_boxes, select
from vino_core.modeling.fusion.spaces import Regions, Whitened
from vino_core.modeling.heads.alignment import AlignmentHead
from vino_core.modeling.heads.region import RegionHead
from vino_core.modeling.heads.views import Views
from vino_core.modeling.tokens import Tokens, make_tokens
from vino_core.modeling.tuning import Tuning


@dataclass(frozen=True, eq=False)
class Encoded(Tensors):
    """A batch of windows against a bank, before any query is selected."""

    image: Whitened
    fused: Fused
    regions: Regions  # the proposals, then the peaks
    rivals: Tensor  # B, Q, R
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class Predictions(Tensors):
    boxes: Tensor  # B, K, R, 4; 0..1 of the window
    scores: Tensor  # B, K, R; zero for padding
    labels: Tensor  # B, K, R; ids
    masks: Tensor  # B, K, 48, 48; logits
    frames: Tensor  # B, K, 4; what the masks cover
    last_score: Tensor  # B; that of the last query, in a window that used them all


class Vino(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.selector, self.region, self.decoder = AlignmentHead(EVIDENCE), RegionHead(), Decoder()

    def forward(
        self, batch: Batch, bank: CompiledBank, tuning: Tuning | None = None, k: int | None = None
    ) -> Predictions:
        return self.decode(self.encode(batch, bank), bank, tuning, k)

    def encode(self, batch: Batch, bank: CompiledBank) -> Encoded:
        image = Whitened.of(batch, bank.whitening)
        proposals = image.read(batch.boxes)
        fused = fuse(image, proposals, bank.classes)
        peaks = image.read(peak_boxes(fused, batch.aspect, self.config))
        regions = Regions.join([proposals, peaks], lambda parts: torch.cat(parts, 1))
        rivals = rivals_for(regions, bank, self.config.rivals)
        return Encoded(image, fused, regions, rivals, self.compare(regions, rivals, fused, bank))

    def decode(
        self, encoded: Encoded, bank: CompiledBank, tuning: Tuning | None = None, k: int | None = None
    ) -> Predictions:
        queries, wanted = select(self.score(encoded, bank, tuning), self.config, k)
        tokens, evidence, masks, frames = self.refine(encoded, bank, queries, wanted, tuning)
        decoded = self.decoder(tokens, self.config)

        classes, rivals = bank.classes, queries.rivals
        scores = decoded.scores * classes.gains[rivals] * unlike_negatives(evidence, rivals, bank) * wanted[..., None]
        boxes = shifted(decoded.boxes[:, :, None], classes.offsets[rivals] * (1 - (tuning.strength if tuning else 0)))
        last_score = queries.scores[:, -1].amax(1) * (wanted.sum(1) == self.config.most_queries)
        return Predictions(boxes.clamp(0, 1), scores, classes.labels[rivals], masks, frames, last_score)

    def compare(self, regions: Regions, rivals: Tensor, fused: Fused, bank: CompiledBank) -> Evidence:
        evidence = gather_evidence(regions, rivals, fused, bank)
        if self.config.fusion:
            return evidence
        # Without cross-attention, a prompt stays as the bank has it.
        return replace(evidence, fused=torch.cat([evidence.mean[..., 1:], evidence.shape[..., :1]], -1))

    def score(self, encoded: Encoded, bank: CompiledBank, tuning: Tuning | None = None) -> Queries:
        """Every query, for top-k selection."""
        _, presence, competition = self.selector(encoded.evidence.flat(), self.config.alignment)
        queries = Queries(encoded.regions.boxes, encoded.rivals, presence, competition)
        if not (tuning and tuning.presence):
            return queries
        covered = tuning.covers(bank.classes.labels)[encoded.rivals]
        return replace(queries, presence=presence + covered * tuning.presence(*self.probe_inputs(encoded, queries)))

    def probe_inputs(self, encoded: Encoded, queries: Queries) -> tuple[Tensor, Tensor]:
        """B x Q x D vectors, with each part weighed by how much it tells; and the logits of the best scores."""
        (best, leading), vectors = queries.scores.max(2, keepdim=True), encoded.regions.vectors
        evidence = self.selector.standardised(encoded.evidence.flat().take_along_dim(leading[..., None], 2)[:, :, 0])
        parts = [vectors.matcher, 0.7 * vectors.proposer, 0.3 * vectors.colour, 0.06 * evidence]
        return torch.cat(parts, 2), best.logit(1e-5)

    def refine(
        self, encoded: Encoded, bank: CompiledBank, queries: Queries, wanted: Tensor, tuning: Tuning | None = None
    ) -> tuple[Tokens, Evidence, Tensor, Tensor]:
        """The region head boxes and masks each query, and the new box is compared with the bank afresh."""
        image, fused, shape = encoded.image, encoded.fused, wanted.shape
        views = views_of(encoded, queries.boxes, queries.classes)
        refined = ((tuning and tuning.region) or self.region)(views).map(lambda value: value.unflatten(0, shape))
        frames = views.frames.unflatten(0, shape)
        regions = image.read(refined.boxes(frames))
        evidence = self.compare(regions, queries.rivals, fused, bank)
        details = detail_evidence(image.details(regions.boxes), queries.rivals, bank)
        tokens = make_tokens(queries, wanted, refined, regions, torch.cat([evidence.flat(), details], 3))
        return tokens, evidence, refined.masks, frames


def views_of(encoded: Encoded, boxes: Tensor, classes: Tensor) -> Views:
    """Of B x K boxes, each with the maps of one class."""
    fused = encoded.fused
    return Views.cut(encoded.image.batch, boxes, pick(fused.maps, classes), pick(fused.shapes, classes))


def unlike_negatives(evidence: Evidence, rivals: Tensor, bank: CompiledBank) -> Tensor:
    """B x Q x R factors for the scores, which remove near copies of a negative. The heads weigh lesser likeness."""
    return (20 * (evidence.distance_ratios() - bank.classes.copy_ratios[rivals])).sigmoid()
