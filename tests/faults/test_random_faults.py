"""Kills and broken streams at seeded random points. FAULT_POINTS=200 runs the long version."""

import asyncio
import os
import random
import shutil
from functools import cache

import pytest
from support.scripted import engine_for
from support.varied import varied

from minicpm_math.runs import events as ev
from minicpm_math.simulator import clock
from minicpm_math.simulator.model import Fault
from minicpm_math.simulator.server import SimulatedServer

TOKENS_PER_S = 100
METHODS = {
    "vote": {"mode": "solve", "solvers": 7},
    "swarm": {"provers": 4},
    "lanes": {"profile": "trinity", "provers": 2, "rounds": 2},
    "deep": {"profile": "deep", "provers": 2},
}


def start(method, out, **flags):
    server = SimulatedServer(varied, tokens_per_s=TOKENS_PER_S, chunk_tokens=32)
    flags = {"early_stop": False, "max_tokens": 600} | METHODS[method] | flags
    return server, engine_for(server, out=out, **flags)


def result(outcome):
    return outcome.status, outcome.proof, outcome.answer, outcome.votes, outcome.finalists


def texts(state):
    return {name: (str(c.thinking).split(), str(c.answer)) for name, c in state.calls.items()}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    @cache
    def run(method):
        server, engine = start(method, tmp_path_factory.mktemp(method))
        outcome = clock.run(engine.run())["problem"]
        assert outcome.status != "failed"
        return outcome, engine.state("problem"), len(server.asks)

    return run


def kill(engine, after_s, snapshot):
    """Copy the folder as a kill would leave it, and return what the process knew by then."""

    async def run():
        task = asyncio.ensure_future(engine.run())
        await asyncio.sleep(after_s)
        shutil.copytree(engine.folder.path, snapshot)
        calls = engine.state("problem").calls
        known = {name: (call.tokens, call.settled) for name, call in calls.items()}
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return known

    return clock.run(run())


@pytest.mark.parametrize("point", range(int(os.environ.get("FAULT_POINTS", "16"))))
def test_a_fault_loses_and_repeats_nothing(point, tmp_path, undisturbed):
    dice, method = random.Random(point), list(METHODS)[point % len(METHODS)]
    expected, expected_state, requests = undisturbed(method)
    server, engine = start(method, tmp_path / "run")
    if point // len(METHODS) % 2:
        victims = set(dice.sample(range(requests), 3))
        fault = Fault(
            dice.choice(["drop", "error", "abort", "stall", "refuse"]), dice.randrange(99)
        )
        server.faults = lambda ask: fault if len(server.asks) - 1 in victims else None
        finished, suspended = set(), []

        def watch(_, event):
            assert not (isinstance(event, ev.CallStarted) and event.call in finished)
            if isinstance(event, ev.CallFinished):
                finished.add(event.call)
            if isinstance(event, ev.CallSuspended):
                suspended.append(event)

        engine.subscribe(watch)
        outcome = clock.run(engine.run())["problem"]
        assert suspended
    else:
        known = kill(engine, dice.uniform(0.01, 0.99) * expected.seconds, tmp_path / "killed")
        server, engine = start(method, tmp_path / "killed")
        saved = engine.state("problem").calls
        for name, (tokens, settled) in known.items():
            assert tokens - (saved[name].tokens if name in saved else 0) <= 2 * TOKENS_PER_S
            assert not settled or saved[name].settled
        with engine.folder.journal_path("problem").open("ab") as journal:
            journal.write(b'{"crc":"0123')
        outcome = clock.run(engine.run())["problem"]
        assert not {ask.call for ask in server.asks} & {n for n, c in saved.items() if c.settled}
    assert result(outcome) == result(expected)
    assert texts(engine.state("problem")) == texts(expected_state)


@pytest.mark.parametrize("method", list(METHODS))
def test_with_early_stop_a_finished_journal_replays_to_the_same_result(method, tmp_path):
    _, engine = start(method, tmp_path, early_stop=True)
    first = clock.run(engine.run())["problem"]
    (tmp_path / "results.jsonl").unlink()
    server, engine = start(method, tmp_path, early_stop=True)
    assert result(clock.run(engine.run())["problem"]) == result(first)
    assert server.asks == []
