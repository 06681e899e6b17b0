"""SAM 2.1: the finest masks, boxes from clicks, and the teacher of the segmentation head."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from vino_core.modeling.encoders.hub import pretrained_file
from vino_core.modeling.encoders.pixels import IMAGENET_COLOURS, standardise

# Half of SAM's own side. It costs a sixth of the time, and each window is cut close round its objects.
SIDE = 512


class Segmenter:
    def __init__(self, source: str, device: torch.device) -> None:
        from transformers import Sam2Config, Sam2Model

        pretrained_file(source, "model.safetensors")
        folder = pretrained_file(source, "config.json").parent
        config = Sam2Config.from_json_file(folder / "config.json")
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        self.model, self.device = Sam2Model.from_pretrained(folder, config=config).to(device).eval(), device

    @torch.no_grad()
    def embed(self, image: Image.Image) -> list[Tensor]:
        pixels = torch.from_numpy(np.array(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC)))
        return list(self.model.get_image_embeddings(standardise(pixels[None].to(self.device), IMAGENET_COLOURS)))

    @torch.no_grad()
    def masks_in(self, embedding: list[Tensor], boxes: Tensor) -> Tensor:
        """N x 128 x 128 logits over the image, for boxes 0..1."""
        prompts = boxes[None].to(self.device) * SIDE
        masks: Tensor = self.model(image_embeddings=embedding, input_boxes=prompts, multimask_output=False).pred_masks
        return masks[0, :, 0]

    @torch.no_grad()
    def mask_at(self, embedding: list[Tensor], point: tuple[float, float]) -> Tensor:
        """128 x 128 logits of the object that SAM thinks likeliest under a point, 0..1."""
        points = torch.tensor([[[point]]], device=self.device) * SIDE
        output = self.model(image_embeddings=embedding, input_points=points, multimask_output=True)
        mask: Tensor = output.pred_masks[0, 0, output.iou_scores[0, 0].argmax()]
        return mask
