"""The whole model, as the jobs that the library and the server run."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import torch

from vino_core.bank import derived as packing
from vino_core.bank import prepared
from vino_core.bank.contents import Contents
from vino_core.bank.embedding import embed_boxes, embed_crop
from vino_core.bank.examples import Entry, Example
from vino_core.bank.fit import UNFITTED, Fit
from vino_core.bank.outliers import are_odd
from vino_core.bank.prepared import CLOSE, PreparedBank
from vino_core.data.boxes import Box, sides
from vino_core.data.images import Picture
from vino_core.data.windows import Window
from vino_core.detections import Detections, Options, Quality
from vino_core.fitting.run import fit_bank
from vino_core.fitting.sample import sample, sample_of_mistakes
from vino_core.fitting.study import Progress
from vino_core.inference import zoom
from vino_core.inference.candidates import Candidates
from vino_core.inference.framing import given_factor, look_at_any_scale, other_factors
from vino_core.inference.look_alikes import Doubtful, read_crops
from vino_core.inference.looking import Looking
from vino_core.inference.mistakes import without_mistakes
from vino_core.inference.outlines import box_under, finest_masks
from vino_core.inference.results import finish
from vino_core.inference.second_look import SecondLook
from vino_core.modeling.config import SHIPPED_WEIGHTS
from vino_core.modeling.encoders.clip import CropEncoder, clip_crop
from vino_core.modeling.encoders.segmenter import Segmenter
from vino_core.modeling.encoders.text import TextEncoder
from vino_core.modeling.features import Features
from vino_core.modeling.weights import Weights
from vino_core.modeling.whitening import Whitening
from vino_core.runtime.backbones import Backbones
from vino_core.runtime.device import Precision, Runtime
from vino_core.runtime.jobs import Encoder, Job, Lazy, T, run

SECOND_LOOKS = {"fast": 4, "auto": 8, "best": 16}
"""Crops an image. Below `best`, only banks of crops get them."""
PIXELS_A_WINDOW = {"fast": 480, "auto": 640}
"""Along its shorter side, in a picture that is decoded smaller than it is."""


class Engine:
    """CLIP, SAM and the text tower load on first use."""

    def __init__(self, weights: Weights, runtime: Runtime, backbones: Backbones | None = None) -> None:
        self.config, self.device = weights.config, runtime.device
        self.weights = weights.to(self.device)
        weights.network.config = self.config.network
        weights.network.region.fold_norms()
        weights.network.region.mixed_precision = runtime.mixed_precision
        self.backbones = backbones or Backbones(self.config.backbones, runtime, weights.ranges)
        self.encoder: Encoder = self.backbones
        self.weights_id, self.runtime, self.threshold = weights.id, str(runtime), self.config.threshold
        self.fingerprint = f"{self.config.backbones.digest}-{weights.digest}-{packing.VERSION}"
        """Names everything that derived values depend on. Precision is no part of it."""
        self.prior_whitening = Whitening.of(self.weights.prior, self.weights.variation)
        self.batch_size = 4 if self.device.type == "cpu" else 32
        self.segmenter = Lazy(lambda: Segmenter(self.config.segmenter, self.device))
        self.second_look = Lazy(lambda: SecondLook(CropEncoder(self.config.crop_encoder, self.device)))
        self.text_encoder = Lazy(lambda: TextEncoder(self.config.backbones.proposer))

    @classmethod
    def load(cls, weights: Path | None = None, device: str = "auto", precision: Precision = "auto") -> Self:
        return cls(Weights.read(weights or SHIPPED_WEIGHTS), Runtime.choose(device, precision))

    def run(self, job: Job[T]) -> T:
        """One job alone, to its end."""
        return run(self.encode, job)

    def expect(self, windows: Sequence[Window]) -> None:
        """`encode` will soon be given these. For a GPU, other threads resize them meanwhile."""
        self.backbones.expect(windows)

    def encode(self, windows: Sequence[Window]) -> list[Features]:
        """One pass of the backbones."""
        found = self.encoder(windows)
        if (
            not torch.stack([item.patches.sum() + item.embeddings.sum() + item.boxes.sum() for item in found])
            .isfinite()
            .all()
        ):
            raise FloatingPointError("the backbones gave a value that is not finite")
        return found

    def needs(self, entries: Sequence[Entry], previous: PreparedBank | None = None) -> dict[str, Example]:
        """The keys of the derived values that `prepare` reads, each with an example whose `embed` yields it.

        A key ends with its example's `key`, or with its picture's digest. Safe on any thread.
        """
        return prepared.needs(entries, previous)

    def embed(self, examples: Sequence[Example], pictures: Mapping[str, bytes]) -> Job[dict[str, bytes]]:
        """Every derived value of these examples; `needs` says which are worth keeping."""
        boxes = [example for example in examples if example.kind == "box"]
        derived = yield from embed_boxes(boxes, pictures, self.weights)
        for example in examples:
            if example.kind == "crop":
                derived[packing.example_key(example)] = yield from embed_crop(example, pictures, self.weights.adapter)
            elif example.kind == "text":
                text_encoder = yield from self.text_encoder.get()
                derived[packing.example_key(example)] = packing.Embedded(text_encoder(example.text).numpy()).to_bytes()
        return derived

    def prepare(
        self, entries: Sequence[Entry], derived: Mapping[str, bytes], previous: PreparedBank | None = None
    ) -> Job[PreparedBank]:
        """Fill the slots from `entries`, in order of arrival. `previous`, an earlier result, only saves time."""
        dimensions = self.prior_whitening.dimensions
        return prepared.prepare(entries, derived, previous, self.config, dimensions, self.weights.variation)

    def fit_needs(self, contents: Contents, bank: PreparedBank) -> list[str]:
        """The digests of the pictures that `fit` reads. Safe on any thread."""
        return list({sheet.picture for sheet in sample(contents, bank) + sample_of_mistakes(contents, bank)})

    def fit(
        self, contents: Contents, bank: PreparedBank, pictures: Mapping[str, bytes], progress: Progress
    ) -> Job[bytes]:
        """Learn what can be learned from a prepared bank's contents, for `read_fit`."""
        fit = yield from fit_bank(self.weights, self.backbones.patches, bank, contents, pictures, progress)
        return fit.to_bytes()

    def read_fit(self, data: bytes) -> Job[Fit]:
        yield []
        return Fit.from_bytes(data, self.weights.network.region, self.device)

    def odd_ones(self, entries: Sequence[Entry], derived: Mapping[str, bytes], bank: PreparedBank) -> Job[set[str]]:
        """The ids of those among a prepared bank's `entries` that look unlike the rest of their class."""
        by_label, odd = defaultdict(list), set()
        for entry in entries:
            if entry.label_id is not None and not entry.negative and entry.example.kind != "text":
                by_label[entry.label_id].append(entry)
        whitening = bank.whitenings[CLOSE] or self.prior_whitening
        for label, members in by_label.items():
            vectors = [packing.Embedded.from_bytes(derived[packing.example_key(e.example)]).vector for e in members]
            odd |= {
                entry.id
                for entry, is_odd in zip(members, are_odd(vectors, label, bank, whitening), strict=True)
                if is_odd
            }
            yield []
        return odd

    def detail(self, width: int, height: int, bank: PreparedBank, options: Options) -> int | None:
        """The `detail` to pass to `load_picture` for this detection. Safe on any thread."""
        if options.quality == "best":
            return None
        area = zoom.area_of(width, height, options.region)
        least = min([given_factor(area, bank, options), *other_factors(area, bank, options)])
        smallest = min(min(sides(where.box)) for where in _passes(area, bank, least, options.quality))
        return math.ceil(min(width, height) * PIXELS_A_WINDOW[options.quality] / smallest)

    def tile_count(self, width: int, height: int, bank: PreparedBank, options: Options) -> int:
        """The passes of this detection, unless its objects prove to have another size. Safe on any thread."""
        area = zoom.area_of(width, height, options.region)
        return len(_passes(area, bank, given_factor(area, bank, options), options.quality))

    def detect(self, picture: Picture, bank: PreparedBank, options: Options, fit: Fit = UNFITTED) -> Job[Detections]:
        """`fit` may be that of an earlier revision of the bank."""
        area, labels = zoom.area_of(picture.width, picture.height, options.region), [*bank.label_ids, *bank.described]
        if not labels or _is_blank(picture):
            return finish(_NOTHING, picture, options, fit.calibration, self.threshold)
        bank = fit.corrections.applied_to(bank)
        look = yield from look_at_any_scale(Looking(self.weights, self.batch_size, picture, area, bank, fit, options))
        found = look.found
        if fit.close_look and options.quality != "fast":
            doubtful = Doubtful.among(found, fit.close_look.labels, look.windows)
            if crops := [clip_crop(picture, box) for box in doubtful.objects.boxes.tolist()]:
                found = doubtful.settled(fit.close_look, (yield from read_crops(self.backbones.patches, crops)))
        elif self.config.second_look and len(bank.label_ids) > 1 and (options.quality == "best" or not bank.sizes):
            second_look = yield from self.second_look.get()
            found = yield from second_look(found, picture, bank, self.prior_whitening, SECOND_LOOKS[options.quality])
        found = without_mistakes(found[torch.isin(found.classes, found.classes.new_tensor(labels))], picture, bank)
        result = finish(found, picture, options, fit.calibration, self.threshold, look.truncated)
        if options.masks and options.quality == "best" and len(result):
            boxes = [(x1, y1, x2, y2) for x1, y1, x2, y2 in result.boxes.tolist()]
            segmenter = yield from self.segmenter.get()
            result = replace(result, masks=(yield from finest_masks(segmenter, picture, boxes)))
        return result

    def box_at(self, picture: Picture, point: tuple[float, float]) -> Job[Box]:
        segmenter = yield from self.segmenter.get()
        return (yield from box_under(segmenter, picture, point))

    def device_memory(self) -> int:
        """Bytes in use on the accelerator; 0 on a CPU."""
        return torch.cuda.memory_allocated(self.device) if self.device.type == "cuda" else 0


_NOTHING = Candidates(torch.zeros(0, 4), torch.zeros(0), torch.zeros(0).long(), torch.zeros(0, 1, 1), torch.zeros(0, 4))


def _passes(area: Box, bank: PreparedBank, factor: float, quality: Quality) -> list[zoom.Pass]:
    """A bank without sizes is taken to need as many as it can get."""
    sizes = zoom.Sizes.of(bank.sizes, factor)
    return zoom.whole_passes(area, sizes, quality) + zoom.tile_passes(
        area, sizes or zoom.Sizes(1e-3, 1e-3, guessed=True), quality
    )


def _is_blank(picture: Picture) -> bool:
    """The backbones invent detail in a picture of one colour."""
    return picture.pixels.getcolors(1) is not None
