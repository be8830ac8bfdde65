"""Where steps take place: a store, and whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from toolhone.inputs.evals import Eval, Source, load_eval
from toolhone.record.holder import Progress
from toolhone.record.store import Store
from toolhone.secrets import redact


@dataclass
class Workspace:
    """What every step is given."""

    store: Store
    on_accepted: Callable[[str], None] = lambda id: None
    """Called once a step has passed its checks and is about to spend."""
    on_progress: Callable[[Progress], None] = lambda progress: None
    request: str | None = None
    """Set for a caller that repeats calls it has no answer to. A repeat then spends nothing."""
    unstored: dict[str, Source] = field(default_factory=dict)
    """By optimization: sources that hold a secret, and so last only as long as this process."""

    @classmethod
    def at(cls, root: str | Path | None) -> "Workspace":
        """A workspace under a root, or in memory."""
        return cls(Store(None if root is None else Path(root)))

    def storable(self, source: Source) -> Source:
        """A source without secrets, and relative to the root so that a project can move."""
        update: dict[str, object] = {}
        if source.kind == "dict" and redact(source.document) != source.document:
            update["document"] = None
        if source.path and self.store.root and Path(source.path).is_relative_to(self.store.root):
            update["path"] = Path(source.path).relative_to(self.store.root).as_posix()
        return source.model_copy(update=update)

    def load(self, source: Source) -> Eval:
        """Load an eval whose path may be relative to the root."""
        if source.path and self.store.root:
            source = source.model_copy(update={"path": str(self.store.root / source.path)})
        return load_eval(source)
