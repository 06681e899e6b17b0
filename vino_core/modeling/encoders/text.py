"""The proposer's own text tower, for a class that has a description and no example yet."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import within
from vino_core.errors import LimitError
from vino_core.modeling.encoders.hub import pretrained_tensors

HEAD_WIDTH = 64


class TextEncoder:
    """It needs no file but the proposer's: OWL-ViT has CLIP's vocabulary, which comes with open_clip."""

    def __init__(self, source: str) -> None:
        from open_clip.tokenizer import SimpleTokenizer
        from transformers import OwlViTTextConfig, OwlViTTextModel

        state = within(pretrained_tensors(source), "owlvit")
        self.tokenizer, self.projection = SimpleTokenizer(), state["text_projection.weight"].clone()
        width = self.projection.shape[1]
        config = OwlViTTextConfig(
            hidden_size=width, intermediate_size=4 * width, num_attention_heads=width // HEAD_WIDTH
        )
        self.tower = OwlViTTextModel(config).eval()
        self.tower.load_state_dict({name: state[name] for name in self.tower.state_dict()})

    @torch.no_grad()
    def __call__(self, text: str) -> Tensor:
        pieces, limit = self.tokenizer.encode(text), self.tower.config.max_position_embeddings - 2
        if len(pieces) > limit:
            raise LimitError(f"the text is over the model's limit of {limit} word pieces; describe it in a few words")
        tokens = torch.tensor([[self.tokenizer.sot_token_id, *pieces, self.tokenizer.eot_token_id]])
        return normalize(self.projection @ self.tower(tokens).pooler_output[0], dim=0)
