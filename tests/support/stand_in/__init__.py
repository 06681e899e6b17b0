"""The real engine, with stand-ins for its neural networks. It finds vivid rectangles by their colour, quickly."""

import torch

from tests.support.stand_in.pretrained import WIDTH, Backbones, Segmenter, Text, mean_colours
from tests.support.stand_in.trained import Decoder, Region, Selector
from vino_core.engine import Engine
from vino_core.inference.second_look import SecondLook
from vino_core.modeling.config import Config
from vino_core.modeling.crops import CropAdapter
from vino_core.modeling.vino import Vino
from vino_core.modeling.weights import Weights
from vino_core.modeling.whitening import Moments
from vino_core.runtime.device import Runtime
from vino_core.runtime.jobs import Lazy


def stand_in(delay=0.0, fingerprint="one"):
    """`delay` is in seconds a window. What one `fingerprint` embedded means something else to another."""
    network = Vino(Config().network)
    network.selector, network.region, network.decoder = Selector(), Region(), Decoder()
    adapter = CropAdapter(torch.zeros(1, WIDTH + 1, WIDTH), torch.zeros(2, WIDTH + 1, WIDTH))
    prior = Moments(torch.zeros(1, 1, WIDTH), torch.eye(WIDTH)[None], torch.zeros(1, WIDTH), torch.eye(WIDTH))
    variation = torch.zeros(1, WIDTH, WIDTH)
    weights = Weights(Config(), network.eval().requires_grad_(False), {}, adapter, prior, variation, fingerprint)
    backbones = Backbones(delay, fingerprint)
    engine = Engine(weights, Runtime.choose("cpu", "float32"), backbones)
    engine.segmenter = Lazy(Segmenter)
    engine.second_look = Lazy(lambda: SecondLook(mean_colours))
    engine.text_encoder = Lazy(lambda: Text(backbones.codes))
    return engine
