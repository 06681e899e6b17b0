"""The proposer's own text tower, for a class that has a description and no example yet."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vino_core.data.tensors import within
from vino_core.errors import LimitError
from vino_core.modeling.encoders.hub import pretrained_file, pretrained_tensors

FILES = ("vocab.json", "merges.txt", "tokenizer_config.json", "special_tokens_map.json", "config.json")


class TextEncoder:
    def __init__(self, repository: str) -> None:
        from transformers import AutoTokenizer, OwlViTConfig, OwlViTTextModel

        *_, folder = (pretrained_file(repository, name).parent for name in FILES)
        self.tokenizer, state = AutoTokenizer.from_pretrained(folder), pretrained_tensors(repository)
        self.tower = OwlViTTextModel(OwlViTConfig.from_pretrained(folder).text_config).eval()
        self.tower.load_state_dict({name: within(state, "owlvit")[name] for name in self.tower.state_dict()})
        self.projection = state["owlvit.text_projection.weight"].clone()

    @torch.no_grad()
    def __call__(self, text: str) -> Tensor:
        tokens, limit = self.tokenizer([text], return_tensors="pt"), self.tower.config.max_position_embeddings
        if tokens.input_ids.shape[1] > limit:
            raise LimitError(
                f"the text is over the model's limit of {limit - 2} word pieces; describe it in a few words"
            )
        return normalize(self.projection @ self.tower(**tokens).pooler_output[0], dim=0)
