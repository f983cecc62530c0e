"""A bare client for testing the simulated server itself."""

import json
from dataclasses import dataclass, field

import httpx


def client_of(server, **options):
    options.setdefault("timeout", None)
    return httpx.AsyncClient(transport=server.transport(), base_url="http://gpu", **options)


def chat(text="Add.", **body):
    return {"messages": [{"role": "user", "content": text}], **body}


@dataclass
class Streamed:
    chunks: list = field(default_factory=list)
    done: bool = False

    @property
    def choices(self):
        return [choice for chunk in self.chunks for choice in chunk.get("choices", ())]

    def text(self, name="text"):
        return "".join(choice.get("delta", choice).get(name) or "" for choice in self.choices)

    @property
    def finish(self):
        return self.choices[-1]["finish_reason"]

    @property
    def usage(self):
        return self.chunks[-1]["usage"]


async def stream(client, body, into=None, headers=None):
    path = "/v1/chat/completions" if "messages" in body else "/v1/completions"
    body = {"stream": True, "stream_options": {"include_usage": True}, **body}
    streamed = into or Streamed()
    async with client.stream("POST", path, json=body, headers=headers) as response:
        response.raise_for_status()
        async for line in response.aiter_lines():
            if line == "data: [DONE]":
                streamed.done = True
            elif line:
                streamed.chunks.append(json.loads(line.removeprefix("data: ")))
    return streamed
