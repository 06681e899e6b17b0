"""The open peer: image-guided OWL-ViT from transformers, with its examples embedded once."""

from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.ops import batched_nms, box_convert, box_iou
from transformers import AutoImageProcessor, OwlViTForObjectDetection

from vino_core.data.formats.labelled import LabelledImage
from vino_core.data.images import load_picture
from vino_core.evaluation.kshot import MAX_DETECTIONS, Guess

REPOSITORY = "google/owlvit-base-patch32"


class Peer:
    def __init__(self, precision: str, device: torch.device) -> None:
        self.dtype, self.device = getattr(torch, precision), device
        self.prepare = AutoImageProcessor.from_pretrained(REPOSITORY)
        self.owl = OwlViTForObjectDetection.from_pretrained(REPOSITORY).to(device).eval()
        self.owl.owlvit.to(self.dtype)
        self.classes: dict[str, Tensor] = {}

    @torch.no_grad()
    def learn(self, examples: list[LabelledImage]) -> None:
        """A class is the mean embedding of the predicted boxes that best overlap its examples."""
        embeddings = defaultdict(list)
        for image in examples:
            boxes, tokens = self._look(image.path)
            for item in image.annotations:
                best = box_iou(boxes.new_tensor([item.box]), boxes).argmax()
                embeddings[item.label].append(normalize(self.owl.class_head.dense0(tokens[0, best]), dim=0))
        self.classes = {label: torch.stack(vectors).mean(0) for label, vectors in embeddings.items()}

    @torch.no_grad()
    def detect(self, path: Path) -> list[Guess]:
        (boxes, tokens), labels = self._look(path), list(self.classes)
        logits = self.owl.class_predictor(tokens, torch.stack(list(self.classes.values()))[None])[0].flatten()
        scores, pairs = logits.topk(min(len(logits), 10 * MAX_DETECTIONS))
        boxes, classes = boxes[pairs // len(labels)], pairs % len(labels)
        kept = batched_nms(boxes, scores, classes, 0.5)[:MAX_DETECTIONS]
        names = [labels[index] for index in classes[kept].tolist()]
        return list(zip(names, scores[kept].tolist(), boxes[kept].tolist(), strict=True))

    def _look(self, path: Path) -> tuple[Tensor, Tensor]:
        image = load_picture(path).pixels
        pixels = self.prepare(images=image, return_tensors="pt").pixel_values.to(self.device, self.dtype)
        grid = self.owl.image_embedder(pixels)[0].float()
        boxes = box_convert(self.owl.box_predictor(grid.flatten(1, 2), grid)[0], "cxcywh", "xyxy").clamp(0, 1)
        return boxes * boxes.new_tensor(image.size * 2), grid.flatten(1, 2)
