"""The search with the real all-MiniLM-L6-v2, which is downloaded on first use."""

import numpy as np
import pytest

import toolhone
from toolhone.retrieval.embeddings import Embedder

pytestmark = [pytest.mark.real, pytest.mark.anyio]

TOOLS = [
    {"name": "forecast", "description": "Get the weather for a city."},
    {"name": "send_mail", "description": "Send an email message."},
    {"name": "convert", "description": "Exchange one currency into another."},
]
REQUESTS = {
    "forecast": "Will it rain tomorrow?",
    "send_mail": "Write to Dana's inbox",
    "convert": "How many yen is 40 dollars?",
}


async def test_vectors_have_unit_length_and_paraphrases_lie_close():
    texts = ["Will it rain tomorrow?", "Is wet weather on the way?", "Delete my account"]
    embedder = Embedder()
    await embedder.load(texts)
    rain, wet, account = map(embedder.vector, texts)
    assert rain.shape == (384,)
    assert np.linalg.norm(rain) == pytest.approx(1, abs=1e-4)
    assert rain @ wet > rain @ account + 0.3


@pytest.mark.parametrize(("dense_weight", "baseline"), [(0, 0), (0.8, 1)])
async def test_only_embeddings_route_requests_that_share_no_term(dense_weight, baseline):
    eval = {
        "servers": {"server": {"tools": TOOLS}},
        "cases": [{"id": key, "input": text, "expect": [key]} for key, text in REQUESTS.items()],
        "client": {"type": "search", "dense_weight": dense_weight},
        "optimize": {"allow_no_calls": True},
    }
    result = await toolhone.run_tool_optimization(eval, lambda evidence: [])
    assert result.baseline == baseline
