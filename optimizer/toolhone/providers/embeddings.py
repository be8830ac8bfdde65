"""Embeddings from an OpenAI-compatible endpoint."""

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from toolhone.inputs.spec import Endpoint
from toolhone.providers.faults import provider_message
from toolhone.providers.transport import open_transport

_MOST_CHARS = 16_000
"""Hosted models reject a text of over 8,192 tokens, and with it the whole batch."""


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Embeddings(BaseModel):
    data: list[_Embedding]


async def embed(endpoint: Endpoint, texts: list[str]) -> list[list[float]]:
    """One vector for each text, in order, from one request."""
    if not texts:
        return []
    body = {
        "model": endpoint.model,
        "input": [text[:_MOST_CHARS] or " " for text in texts],
        "encoding_format": "float",
    }
    async with open_transport("openai", endpoint) as transport:
        data = await transport.post("/embeddings", body)
    try:
        items = sorted(_Embeddings.model_validate(data).data, key=lambda item: item.index)
    except ValidationError:
        raise transport.malformed(provider_message(data)) from None
    if len(items) != len(texts) or len({len(item.embedding) for item in items}) > 1:
        raise transport.malformed()
    return [item.embedding for item in items]
