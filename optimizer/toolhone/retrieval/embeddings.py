"""Embeddings from a local model or an OpenAI-compatible endpoint, cached on disk by text."""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import anyio.to_thread
import numpy as np
from numpy.typing import NDArray

from toolhone.errors import InfrastructureError, PermanentError
from toolhone.inputs.spec import Endpoint
from toolhone.values import digest

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 64


class Embedder:
    """Turns texts into unit vectors, with the endpoint or else the local model."""

    def __init__(self, endpoint: Endpoint | None = None) -> None:
        self._endpoint = endpoint
        self._model = [endpoint.base_url, endpoint.model] if endpoint else LOCAL_MODEL
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def vector(self, text: str) -> NDArray[np.float32]:
        """The unit vector of a text that has been loaded."""
        return self._vectors[text]

    async def load(self, texts: Iterable[str]) -> None:
        """Make these texts' vectors ready, embedding those that are not in the cache."""
        try:
            _cache_folder().mkdir(parents=True, exist_ok=True)
            path = _cache_folder() / "embeddings.sqlite"
            with closing(sqlite3.connect(path, timeout=60)) as database:
                await self._load(database, set(texts) - self._vectors.keys())
        except (sqlite3.Error, OSError) as error:
            raise PermanentError(
                f"Cannot use the cache of embeddings in {_cache_folder()}: {error}. "
                "Delete it, or point XDG_CACHE_HOME elsewhere."
            ) from None

    async def _load(self, database: sqlite3.Connection, texts: set[str]) -> None:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
        keys = {text: digest([self._model, text]) for text in texts}
        for text, key in keys.items():
            row = database.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
            if row:
                self._vectors[text] = np.frombuffer(row[0], np.float32)
        # Texts of like length go together, since a batch is padded to its longest.
        missing = sorted(texts - self._vectors.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            vectors = np.asarray(await self._embed(batch), np.float32)
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
            self._vectors.update(zip(batch, vectors, strict=True))
            with database:
                rows = [(keys[text], self._vectors[text].tobytes()) for text in batch]
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    async def _embed(self, texts: list[str]) -> Any:
        if self._endpoint:
            from toolhone.providers.embeddings import embed

            return await embed(self._endpoint, texts)
        return await anyio.to_thread.run_sync(lambda: list(_local_model().embed(texts)))


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolhone"


@cache
def _local_model() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError:
        raise PermanentError(
            'dense_weight needs toolhone\'s "embeddings" extra, or an "embeddings" endpoint.'
        ) from None
    TextEmbedding.add_custom_model(
        LOCAL_MODEL,
        pooling=PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=LOCAL_MODEL),
        dim=384,
    )
    try:
        return TextEmbedding(LOCAL_MODEL, cache_dir=str(_cache_folder() / "models"))
    except ValueError as error:
        raise InfrastructureError(f"Cannot download {LOCAL_MODEL}: {error}") from None
