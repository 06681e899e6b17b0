import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from vino_core.bank.slots import Slots
from vino_core.modeling.config import SlotRules

prompts = arrays(np.float32, st.tuples(st.integers(1, 30), st.just(4)), elements=st.floats(-2, 2, width=32))
rules = st.builds(SlotRules, st.integers(1, 6), st.sampled_from(["average", "fifo"]), st.none() | st.integers(1, 20))


def filled(rows, **rules):
    slots = Slots().added(np.array(rows, np.float32), SlotRules(**rules), 2)
    return [vector.tolist() for vector in slots.vectors]


@pytest.mark.parametrize(
    ("rows", "rules", "expected"),
    [
        ([], {}, []),
        ([[1, 0], [1, 0]], {}, [[1, 0], [1, 0]]),
        ([[1, 0], [0, 1], [1, 3]], {"slots": 2}, [[1, 0], [0.5, 2]]),
        ([[1, 0], [0, 1], [1, 3]], {"slots": 2, "replace_after": 2}, [[1, 0], [1, 3]]),
        ([[1, 0], [0, 1], [1, 3]], {"slots": 2, "update": "fifo"}, [[0, 1], [1, 3]]),
    ],
    ids=["empty", "fill", "average", "replace", "fifo"],
)
def test_the_update_rules(rows, rules, expected):
    assert filled(rows, **rules) == expected


@given(prompts, rules, st.integers(0, 30))
def test_adding_in_two_goes_equals_adding_at_once(rows, rules, cut):
    whole, halves = Slots().added(rows, rules, 4), Slots().added(rows[:cut], rules, 4).added(rows[cut:], rules, 4)
    assert np.array_equal(whole.vectors, halves.vectors) and whole.counts == halves.counts
    assert len(whole.vectors) == min(len(rows), rules.slots)


@given(prompts, st.integers(1, 6))
def test_averaging_keeps_the_mean_of_all_examples(rows, count):
    slots = Slots().added(rows, SlotRules(count, replace_after=None), 4)
    assert np.allclose(np.average(slots.vectors, 0, slots.counts), rows.mean(0), atol=1e-4)
