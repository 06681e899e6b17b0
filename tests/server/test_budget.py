import asyncio

from hypothesis import given
from hypothesis import strategies as st

from vino_server.budget import Budget


def play(shared, *moves):
    """Who holds a part of 100 after each move: a claim such as "a1:60" by the user a, or the end of one, "a1"."""

    async def main():
        budget, claims, holders, history = Budget(100, shared), {}, set(), []

        async def hold(name, amount):
            try:
                async with budget.hold(name[0], amount):
                    holders.add(name)
                    await asyncio.Event().wait()
            finally:
                holders.discard(name)

        for move in moves:
            name, _, amount = move.partition(":")
            if amount:
                claims[name] = asyncio.create_task(hold(name, int(amount)))
            else:
                claims.pop(name).cancel()
            for _ in range(3):
                await asyncio.sleep(0)
            assert budget.held <= 100 and bool(budget.held) == bool(claims)
            history.append(" ".join(sorted(holders)))
        return history

    return asyncio.run(main())


def test_a_flood_takes_half_unless_its_user_is_the_only_one():
    flood = [f"a{number}:25" for number in range(5)]
    assert play(True, *flood, "b1:40")[-1] == "a0 a1 b1"
    assert play(False, *flood)[-1] == "a0 a1 a2 a3"


def test_users_take_turns_at_what_only_one_can_hold():
    assert play(True, "a1:80", "a2:80", "a3:80", "b1:80", "b2:80", "a1", "b1", "a2")[-3:] == ["b1", "a2", "b2"]


def test_small_claims_pass_a_large_one_without_starving_it():
    assert play(False, "a1:50", "a2:80", "a3:15", "a4:15", "a1")[-2:] == ["a1 a3", "a2 a3"]


@given(st.booleans(), st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 150)), max_size=10), st.randoms())
def test_it_is_never_overdrawn_never_stuck_and_all_comes_back(shared, claims, random):
    names = [f"{user}{number}" for number, (user, _) in enumerate(claims)]
    moves = [f"{name}:{amount}" for name, (_, amount) in zip(names, claims, strict=True)]
    assert not any(play(shared, *moves, *random.sample(names, len(names)))[-1:])
