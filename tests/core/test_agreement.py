"""The comparison that `vino check` makes, with the stand-in's networks."""

from dataclasses import replace

from tests.support.stand_in import stand_in
from vino_core.bank.calibration import Calibration
from vino_core.bank.fit import Fit
from vino_core.evaluation.agreement import differences


def failures(engine, reference=None):
    return [difference.step for difference in differences(engine, reference or stand_in()) if not difference.passes]


def deaf_fit(*_):
    yield []
    return Fit(calibration=Calibration(shifts={0: -20, 1: -20})).to_bytes()


def test_an_engine_agrees_with_its_like():
    assert failures(stand_in()) == []


def test_other_features_are_caught_first_at_the_backbones():
    assert failures(stand_in(fingerprint="two"))[:2] == ["backbones", "teach"]


def test_wrong_masks_are_caught_and_nothing_else_is_blamed():
    engine = stand_in()
    engine.weights.network.region.register_forward_hook(lambda _, __, out: replace(out, masks=-out.masks))
    engine.fit = stand_in().fit
    assert failures(engine) == ["masks"]


def test_a_fit_that_goes_wrong_is_caught_alone():
    engine = stand_in()
    engine.fit = deaf_fit
    assert failures(engine) == ["fit"]


def test_two_engines_that_find_nothing_do_not_pass():
    engine = stand_in()
    engine.fit = deaf_fit
    assert {"detect", "masks", "fit"} <= set(failures(engine, engine))
