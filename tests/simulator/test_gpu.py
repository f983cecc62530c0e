import asyncio
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.wire import chat, client_of, stream

from minicpm_math.simulator import clock
from minicpm_math.simulator.cost import RTX_4090
from minicpm_math.simulator.model import Script
from minicpm_math.simulator.server import SimulatedServer
from minicpm_math.simulator.tokenizer import encode, render


def sized(ask):
    return Script(answer="Done.").padded(int(ask.prompt.split()[-1]))


def run_together(prompts, **options):
    server = SimulatedServer(sized, gpu=RTX_4090, **{"chunk_tokens": 4096} | options)

    async def main():
        client = client_of(server)
        replies = await asyncio.gather(*(stream(client, chat(str(text))) for text in prompts))
        return replies, asyncio.get_running_loop().time()

    return server, *clock.run(main())


@given(st.lists(st.integers(10, 300), min_size=1, max_size=6), st.integers(7, 400))
def test_jumping_between_events_costs_the_same_as_single_steps(lengths, chunk_tokens):
    server, replies, seconds = run_together(lengths, chunk_tokens=chunk_tokens)
    prompts = [reply.usage["prompt_tokens"] for reply in replies]
    stepped = sum(
        6.4e-3 + 47e-9 * sum(p + step for p, n in zip(prompts, lengths, strict=True) if n > step)
        for step in range(max(lengths))
    )
    assert seconds == pytest.approx(stepped + server.counters.prefill_seconds, abs=1e-4)
    assert server.counters.gpu_seconds == pytest.approx(seconds, abs=1e-4)
    assert server.counters.generated_tokens == sum(lengths)


@given(st.lists(st.integers(10, 900), min_size=1, max_size=12))
def test_preemption_loses_no_token_and_never_overfills(lengths):
    server, replies, _ = run_together(lengths, kv_tokens=1000, chunk_tokens=64)
    assert [reply.usage["completion_tokens"] for reply in replies] == lengths
    assert server.counters.peak_kv_tokens <= 1000
    assert server.gpu.cache.used == 0


def test_a_full_cache_preempts_and_recomputing_takes_time():
    roomy, _, _ = run_together([100_000] * 4)
    full, _, _ = run_together([100_000] * 8)
    assert (roomy.counters.preemptions, roomy.counters.preemption_seconds) == (0, 0)
    assert full.counters.preemptions == 4
    assert full.counters.preemption_seconds > 30


def test_a_full_llamacpp_pool_fails_every_running_call():
    server, replies, _ = run_together([600, 600, 50], dialect="llamacpp", kv_tokens=1000)
    assert ["error" in reply.chunks[-1] for reply in replies] == [True, True, False]
    assert [reply.done for reply in replies] == [False, False, True]
    assert server.counters.overflows == 1


def test_calls_share_a_common_prefix():
    problem = "long" * 2000
    server, replies, _ = run_together([f"{problem} {length}" for length in (20, 30)])
    cached = [reply.usage["prompt_tokens_details"]["cached_tokens"] for reply in replies]
    assert cached == [0, 2000]
    assert server.counters.peak_kv_tokens < 2200


def test_a_continuation_is_cached_until_the_room_is_needed():
    async def cached_after(other_tokens):
        client = client_of(SimulatedServer(sized, kv_tokens=10_000, chunk_tokens=4096))
        body = chat("A problem that is longer than one block of the cache, of length 9000")
        begun = await stream(client, body | {"max_tokens": 5000})
        await stream(client, chat(str(other_tokens)))
        prompt = encode(render(body["messages"]) + begun.text("reasoning"))
        rest = await stream(client, {"prompt": prompt, "max_tokens": 9})
        return rest.usage["prompt_tokens_details"]["cached_tokens"]

    assert clock.run(cached_after(100)) > 5000
    assert clock.run(cached_after(8000)) == pytest.approx(2000, abs=50)


def test_the_clock_waits_for_threads():
    async def main():
        async with asyncio.timeout(1):
            await asyncio.to_thread(time.sleep, 0.02)
        await asyncio.sleep(10**8)
        await asyncio.sleep(1e-9)
        return asyncio.get_running_loop().time()

    assert clock.run(main()) == pytest.approx(10**8)


def test_a_prompt_may_share_its_first_block_with_a_very_short_call():
    async def main():
        client = client_of(SimulatedServer(sized))
        await stream(client, chat("word" * 9 + " 5"))
        return await stream(client, chat("word" * 90 + " 5"))

    assert clock.run(main()).done
