import asyncio

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.wire import Streamed, chat, client_of, stream

from minicpm_math.simulator import clock
from minicpm_math.simulator.model import Fault, Script
from minicpm_math.simulator.server import SimulatedServer

SCRIPT = Script(thinking="One and one make two, surely.", answer=r"It is \boxed{2}.")
LONG = Script(filler=100_000)


def serving(script=SCRIPT, **options):
    return SimulatedServer(lambda ask: script, **options)


@pytest.mark.parametrize(
    ("dialect", "field"),
    [("vllm", "reasoning"), ("llamacpp", "reasoning_content"), ("plain", "reasoning_content")],
)
async def test_each_dialect_streams_thought_answer_and_usage(dialect, field):
    server = serving(dialect=dialect)
    async with server.serve() as url, httpx.AsyncClient(base_url=url[:-3]) as client:
        reply = await stream(client, chat(seed=3), headers={"X-Request-Id": "a%2Fb/solver/0/2"})
    assert (reply.text(field), reply.text("content")) == (SCRIPT.thinking, SCRIPT.answer)
    assert (reply.finish, reply.done) == ("stop", True)
    assert reply.usage["completion_tokens"] == server.counters.generated_tokens
    (ask,) = server.asks
    assert (ask.prompt, ask.seed) == ("Add.", 3)
    assert (ask.problem, ask.call, ask.attempt) == ("a/b", "solver/0", 2)


async def test_without_a_parser_only_the_closing_tag_is_streamed():
    reply = await stream(client_of(serving(reasoning_parser=False)), chat())
    assert reply.text("content") == f"{SCRIPT.thinking}\n</think>\n\n{SCRIPT.answer}"


async def test_vllm_batches_chunks_and_counts_as_it_goes():
    options = {"include_usage": True, "continuous_usage_stats": True}
    body = chat(max_tokens=40, stream_interval=16, stream_options=options, return_token_ids=True)
    reply = await stream(client_of(serving(LONG)), body)
    assert [chunk["usage"]["completion_tokens"] for chunk in reply.chunks] == [0, 1, 17, 33, 40, 40]
    assert sum(len(choice.get("token_ids", ())) for choice in reply.choices) == 40
    assert reply.finish == "length"


async def test_a_turn_begun_on_vllm_continues_on_llamacpp():
    begun = (await stream(client_of(serving()), chat(max_tokens=3))).text("reasoning")
    other = serving(dialect="llamacpp")
    client = client_of(other)
    text = (await client.post("/apply-template", json=chat())).json()["prompt"] + begun
    ids = (await client.post("/tokenize", json={"content": text, "add_special": True})).json()
    rest = await stream(client, {"prompt": ids["tokens"], "timings_per_token": True})
    assert begun + rest.text() == f"{SCRIPT.thinking}\n</think>\n\n{SCRIPT.answer}"
    assert rest.chunks[0]["timings"]["predicted_n"] == 1
    assert (other.asks[0].prompt, other.asks[0].prefix) == ("Add.", begun)


async def test_vllm_tokenizes_a_partial_turn():
    client = client_of(serving())
    body = chat(continue_final_message=True, add_generation_prompt=False)
    body["messages"].append({"role": "assistant", "content": "<think>\nOne"})
    tokens = (await client.post("/tokenize", json=body)).json()["tokens"]
    text = (await client.post("/detokenize", json={"tokens": tokens})).json()["prompt"]
    assert text == "<s><|im_start|>user\nAdd.<|im_end|>\n<|im_start|>assistant\n<think>\nOne"


async def test_an_unstreamed_chat():
    reply = (await client_of(serving()).post("/v1/chat/completions", json=chat())).json()
    assert reply["choices"][0]["message"]["content"] == SCRIPT.answer


@pytest.mark.parametrize(
    ("options", "body", "status", "words"),
    [
        ({}, chat("word" * 99), 400, "maximum context length is 64"),
        ({}, chat(max_tokens=65), 400, "cannot be greater than max_model_len=64"),
        ({}, chat(model="other"), 404, "does not exist"),
        ({"api_key": "secret"}, chat(), 401, "API Key"),
        ({"dialect": "llamacpp"}, chat("word" * 99), 400, "exceed_context_size_error"),
    ],
)
async def test_refusals(options, body, status, words):
    client = client_of(serving(context=64, **options))
    response = await client.post("/v1/chat/completions", json=body)
    assert (response.status_code, words in response.text) == (status, True)


async def test_faults_look_as_they_do_on_real_servers():
    server = serving()
    server.inject(Fault("error", 2), Fault("abort", 2), Fault("drop", 2))
    server.inject(Fault("refuse", status=429, retry_after_s=7), Fault("drop", after=999))
    async with server.serve() as url, httpx.AsyncClient(base_url=url[:-3]) as client:
        failed = await stream(client, chat())
        assert (failed.chunks[-1]["error"]["code"], failed.done) == (500, True)
        assert (await stream(client, chat())).finish == "abort"
        with pytest.raises(httpx.RemoteProtocolError):
            await stream(client, chat(), cut := Streamed())
        assert cut.text("reasoning") == SCRIPT.thinking[:8]
        refused = await client.post("/v1/chat/completions", json=chat())
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "7")
        assert (await stream(client, chat())).finish == "stop"


def test_a_stall_is_silent_until_the_client_gives_up():
    async def main():
        client = client_of(serving(faults=lambda ask: Fault("stall", 2)), timeout=500)
        with pytest.raises(httpx.ReadTimeout):
            await stream(client, chat())
        return asyncio.get_running_loop().time()

    assert clock.run(main()) == pytest.approx(500, abs=1)


async def started(server, client):
    call = asyncio.create_task(stream(client, chat(), reply := Streamed()))
    while not reply.chunks:
        await asyncio.sleep(0.005)
    return call


async def test_stopping_cuts_streams_and_a_restart_keeps_the_address():
    server = serving(LONG, tokens_per_s=100)
    async with httpx.AsyncClient() as client:
        async with server.serve() as url:
            client.base_url = url[:-3]
            call = await started(server, client)
        with pytest.raises(httpx.RemoteProtocolError):
            await call
        with pytest.raises(httpx.ConnectError):
            await client.get("/version")
        async with server.serve() as again:
            assert again == url
            assert (await stream(client, chat(max_tokens=1))).done


async def test_a_client_that_leaves_stops_the_work():
    server = serving(LONG, tokens_per_s=100)
    async with server.serve() as url, httpx.AsyncClient(base_url=url[:-3]) as client:
        (await started(server, client)).cancel()
        async with asyncio.timeout(30):
            while server.gpu.running:
                await asyncio.sleep(0.005)
    assert server.gpu.cache.used == 0


def test_sleep_aborts_streams_and_holds_new_calls():
    async def main():
        server = serving(LONG, tokens_per_s=100, wake_s=3)
        client = client_of(server)
        call = await started(server, client)
        text = (await client.get("/metrics")).text
        gauges = {m.name: m.samples[0].value for m in text_string_to_metric_families(text)}
        assert gauges["vllm:num_requests_running"] == 1
        await client.post("/sleep")
        assert (await call).finish == "abort"
        held = asyncio.create_task(stream(client, chat(max_tokens=5)))
        await asyncio.sleep(60)
        assert not held.done()
        assert (await client.get("/is_sleeping")).json() == {"is_sleeping": True}
        await client.post("/wake_up")
        assert ((await held).finish, server.counters.switches) == ("length", 1)

    clock.run(main())
