import asyncio

import pytest
from support.lanes import smooth_but
from support.scripted import PASS, PROOF, engine_for, scripted

from minicpm_math.errors import InputError
from minicpm_math.runs.events import Steered
from minicpm_math.simulator import clock
from minicpm_math.simulator.model import Script

SCRIPTS = {
    "*.v?": PASS,
    "*.r?*": Script("", "The mended argument, with the parity step written out."),
    "*.vs.*": Script("", r"\boxed{A}"),
    "*": Script("Done.", PROOF, filler=3000, forced_answer=PROOF),
}


def steered(*actions, **flags):
    """Steer five seconds into the provers' thirty-second thoughts."""
    server = scripted(SCRIPTS, tokens_per_s=100, chunk_tokens=16)
    engine = engine_for(server, **{"provers": 1} | flags)

    async def run():
        task = asyncio.ensure_future(engine.run())
        await asyncio.sleep(5)
        for action in actions:
            engine.steer("problem", action)
        return (await task)["problem"]

    outcome, state = clock.run(run()), engine.state("problem")
    assert (outcome.steered, state.steering) == (True, list(actions))
    return outcome, state, server


def test_cancel():
    outcome, state, _ = steered(Steered("cancel", "P1"), provers=2)
    assert (state.calls["P1"].finish, outcome.candidate) == ("cancelled", "P2")
    assert state.calls["P1"].tokens < 600


def test_write_up_now():
    outcome, state, _ = steered(Steered("write_up", "P1"))
    assert (state.calls["P1"].forced, outcome.status) == ("user", "accepted")
    assert state.calls["P1"].tokens < 600


def test_a_hint_goes_into_the_running_thought():
    _, _, server = steered(Steered("hint", "P1", "Try parity."))
    assert "Try parity." in server.asks[1].prefix


def test_added_provers_get_the_hint_and_running_ones_lose_nothing():
    actions = Steered("hint", None, "Try parity."), Steered("add", count=2)
    _, state, server = steered(*actions, early_stop=False)
    hinted = ["Try parity." in state.calls[f"P{n}"].asked.messages[0].content for n in (1, 2, 3)]
    assert hinted == [False, True, True]
    assert [bool(ask.prefix) for ask in server.asks if ask.call == "P1"] == [False, True]


def test_an_action_that_cannot_apply_is_refused():
    with pytest.raises(InputError, match="not running"):
        steered(Steered("cancel", "P9"))


def test_pausing_stops_the_server_and_is_not_steering():
    server = scripted(SCRIPTS, tokens_per_s=100, chunk_tokens=16)
    engine = engine_for(server, provers=1)

    async def run():
        task = asyncio.ensure_future(engine.run())
        await asyncio.sleep(5)
        engine.pause(True)
        await asyncio.sleep(1000)
        assert server.counters.generated_tokens < 600
        engine.pause(False)
        return (await task)["problem"]

    outcome = clock.run(run())
    assert (outcome.status, outcome.steered) == ("accepted", False)
    assert [s.action for s in engine.state("problem").steering] == ["pause", "unpause"]


@pytest.mark.parametrize("profile", ["standard", "deep", "trinity"])
async def test_rejecting_an_accepted_proof_sends_the_reason_to_the_refiner(profile):
    lanes = smooth_but({"L1.r2*": SCRIPTS["*.r?*"]})
    server = scripted(lanes if profile == "trinity" else SCRIPTS)
    rounds = 1 if profile == "trinity" else 0
    async with engine_for(server, profile=profile, provers=1, rounds=rounds) as engine:
        first = (await engine.run())["problem"]
        asked = len(server.asks)
        engine.steer("problem", Steered("reject", first.candidate, "Parity is not shown."))
        second = (await engine.run())["problem"]
    assert (first.status, second.status, second.steered) == ("accepted", "accepted", True)
    assert second.proof.startswith("The mended argument")
    assert "Parity is not shown." in server.asks[asked].prompt
    assert engine.state("problem").candidates[first.candidate].stage == "rejected"
