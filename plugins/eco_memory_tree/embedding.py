"""The client of an OpenAI-compatible embeddings service."""

import time
from typing import Any

import httpx
import orjson

from eco_host import EcoError

TIMEOUT = httpx.Timeout(60, connect=5)
#: The pauses before each retry, in seconds, unless the service names its own.
PAUSES = (0.25, 0.5, 1.0)
MAX_PAUSE = 10.0
#: A text that is still refused at this many characters is not refused for its length.
SHORT_TEXT = 200


class EmbeddingError(EcoError):
    """No vectors came back. The message never quotes the URL or the reply: either may hold the key."""


class _Refused(EmbeddingError):
    """The service objects to the input."""


class Endpoint:
    """An embedding function. A text that the service refuses at any length gets a vector of zeros."""

    def __init__(self, url: str, api_key: str, model: str) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            raise EmbeddingError("embeddingEndpoint is not a valid URL; check its host and port") from None
        if address.path.rstrip("/").endswith("/v1"):  # the base URL, as OpenAI's own clients take it
            address = address.copy_with(path=address.path.rstrip("/") + "/embeddings")
        self._url, self._model = address, model
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {}, timeout=TIMEOUT
        )

    def __call__(self, texts: list[str]) -> list[list[float]]:
        try:
            return _vectors(self._post(texts), len(texts))
        except _Refused:
            # This raises when every input is refused, as it is for a wrong model name.
            (probe,) = _vectors(self._post(["test"]), 1)
            return self._in_parts(texts, len(probe))

    def close(self) -> None:
        self._client.close()

    def _in_parts(self, texts: list[str], size: int) -> list[list[float]]:
        """Services differ in how many texts they take at once, and how long: halve what was refused."""
        if len(texts) > 1:
            parts = [texts[: len(texts) // 2], texts[len(texts) // 2 :]]
        elif len(texts[0]) > SHORT_TEXT:
            parts = [[texts[0][: len(texts[0]) // 2]]]
        else:
            return [[0.0] * size]
        vectors = []
        for part in parts:
            try:
                vectors += _vectors(self._post(part), len(part))
            except _Refused:
                vectors += self._in_parts(part, size)
        return vectors

    def _post(self, texts: list[str]) -> bytes:
        pauses = iter(PAUSES)
        while True:
            try:
                reply = self._client.post(self._url, json={"model": self._model, "input": texts})
            except httpx.HTTPError as error:
                raise EmbeddingError(
                    f"the embedding service did not answer ({type(error).__name__})"
                ) from None
            if reply.is_success:
                return reply.content
            status = reply.status_code
            message = f"the embedding service answered {status} {httpx.codes.get_reason_phrase(status)}"
            if status in (400, 413, 422):
                raise _Refused(message)
            pause = next(pauses, None) if status == 429 or status >= 500 else None
            # Some local servers answer 500 to a text that is too long, which must not hold up all others.
            if pause is None and status == 500 and max(map(len, texts)) > SHORT_TEXT:
                raise _Refused(message)
            asked = reply.headers.get("Retry-After", "")
            if pause is None or (asked.isdecimal() and (pause := float(asked)) > MAX_PAUSE):
                raise EmbeddingError(message)
            time.sleep(pause)


def _vectors(reply: bytes, count: int) -> list[list[float]]:
    try:
        items: Any = orjson.loads(reply)["data"]
        by_index = {item.get("index", place): item["embedding"] for place, item in enumerate(items)}
        if len(items) == count:
            return [by_index[index] for index in range(count)]
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise EmbeddingError("the embedding service's reply does not hold one embedding for each text")
