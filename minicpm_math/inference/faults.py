"""The ways in which a request fails, sorted by what the caller should do next."""

import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime

import httpx

from minicpm_math.errors import InputError, MiniCPMMathError, ServerError

_CONTEXT = re.compile(
    r"(?:maximum context length is|max_model_len=|\"n_ctx\":|context length)\D{0,3}(\d+)"
)


class BrokenStream(ServerError):
    """Worth trying again, from the saved text."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Failed(BrokenStream):
    """It answered with a 500: it is up, and this request may be to blame."""


class Unreachable(BrokenStream):
    """The server is down. Its calls go elsewhere, or wait for it."""


class Refused(ServerError):
    """This request will never work as it is. Other calls may."""


class NotOffered(Refused):
    """The server has no such endpoint or model."""


class TooLong(Refused):
    def __init__(self, message: str, context: int) -> None:
        super().__init__(message)
        self.context = context


def from_response(
    response: httpx.Response, url: str, redact: Callable[[str], str]
) -> MiniCPMMathError:
    status, body = response.status_code, response.text
    message = f"{url} answered {status}: {' '.join(redact(body).split())[:300]}"
    if status in (401, 403):
        sent = "authorization" in response.request.headers
        return InputError(
            f"{url} {'refused the API key' if sent else 'needs an API key'} ({status}). "
            "Give its key with --api-key (--verifier-api-key if it is the --verifier-base-url)."
        )
    if response.is_redirect:
        target = redact(response.headers.get("location", "another address"))
        return InputError(
            f"{url} redirects to {target}. Keys and "
            "problems go only where you send them, so name that address if you trust it."
        )
    if status in (404, 405, 501):
        return NotOffered(message)
    if status == 503 and "Loading model" in body:  # llama.cpp, for as long as it is starting
        return Unreachable(f"{url} is loading its model", retry_after_s=1)
    if status == 429 and "insufficient_quota" in body:  # OpenAI; waiting does not help
        return InputError(f"{message} Add credit to that account, then resume the run.")
    if status in (408, 409, 425, 429) or status >= 500:
        kind = Failed if status == 500 else BrokenStream
        return kind(message, _seconds(response.headers.get("retry-after", "")))
    if context := _CONTEXT.search(body):
        return TooLong(message, int(context[1]))
    return Refused(message)


def _seconds(retry_after: str) -> float | None:
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return None
