"""What lets the network be batched and compiled."""

from collections import Counter
from dataclasses import replace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.support.random_windows import random_bank, random_batch
from vino_core.modeling.config import SHIPPED_WEIGHTS
from vino_core.modeling.fusion.evidence import WIDTHS
from vino_core.modeling.tuning import Probe, Tuning
from vino_core.modeling.weights import Weights

K = 32


@pytest.fixture
def network():
    network = Weights.read(SHIPPED_WEIGHTS).network
    network.config = replace(network.config, most_queries=K)
    return network


@pytest.fixture
def tuning(network):
    probe = Probe(torch.full([3 * 16 + 8 + 64 + sum(WIDTHS), 1], 0.01), torch.zeros(1), torch.zeros(1))
    return Tuning(torch.tensor([10, 11]), probe, network.region, 0.5)


def assert_alike(one, other):
    wanted, also = one.scores.any(-1), other.scores.any(-1)
    assert wanted.any()
    for name in ("boxes", "scores", "labels", "masks"):
        assert torch.allclose(getattr(one, name)[wanted], getattr(other, name)[also], atol=1e-3), name


def test_the_evidence_is_as_wide_as_it_says(network):
    evidence = network.encode(random_batch(1), random_bank()).evidence
    assert tuple(field.shape[-1] for field in vars(evidence).values()) == WIDTHS


def test_a_window_gives_the_same_in_a_batch_as_alone(network, tuning):
    batch, bank = random_batch(3), random_bank()
    together = network(batch, bank, tuning)
    for index in range(3):
        assert_alike(together[index], network(batch[index : index + 1], bank, tuning)[0])


def test_padding_changes_no_result(network):
    network.config = replace(network.config, most_queries=18)
    assert_alike(*(network(random_batch(1), random_bank(), k=k) for k in (18, 64)))


def test_a_narrowed_bank_keeps_the_slots_of_its_classes():
    bank = random_bank()
    narrowed = bank.narrowed(torch.tensor([True, False, True]))
    assert (narrowed.classes.labels.tolist(), len(narrowed.slots.matcher)) == ([10, 12], len(bank.slots.matcher) - 1)
    for name in ("own", "against"):
        before, after = (b.slots.matcher[getattr(b.classes, name)] for b in (bank, narrowed))
        assert torch.equal(before[[0, 2]], after)


def test_it_compiles_as_one_graph(network, tuning):
    inputs = random_batch(2), random_bank(), tuning, K
    assert_alike(torch.compile(network, fullgraph=True, backend="aot_eager")(*inputs), network(*inputs))


def test_it_never_waits_for_the_device(network, tuning):
    """Tensors on `meta` hold no values, so whatever reads one fails."""
    meta = torch.device("meta")
    tuning = replace(tuning, labels=tuning.labels.to(meta), presence=tuning.presence.to(meta))
    found = network.to(meta)(random_batch(2).to(meta), random_bank().to(meta), tuning, K)
    assert found.boxes.shape == (2, K, 3, 4)


class Calls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.counts[function.__name__] += 1
        return function(*args, **kwargs or {})


def test_a_batch_takes_as_many_operations_as_one_window(network, tuning):
    def calls(count):
        inputs = random_batch(count), random_bank(), tuning, K
        with Calls() as seen:
            network(*inputs)
        return seen.counts

    assert calls(1) == calls(16)
    assert not {"item", "tolist", "nonzero", "new_tensor", "tensor"} & set(calls(1))
