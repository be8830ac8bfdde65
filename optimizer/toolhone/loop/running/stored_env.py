"""An optimization's environment, as its record keeps it."""

from pydantic import BaseModel

from toolhone.inputs.evals import Eval
from toolhone.inputs.spec import Env
from toolhone.inputs.validation import validated
from toolhone.loop.running.reading import as_written
from toolhone.secrets import expand
from toolhone.values import Json


class _HasEnv(BaseModel):
    env: Env


def env_to_store(eval: Eval, name: str | None) -> Json:
    """The eval's environment with its options, or another type of environment with none."""
    if name is None or name == eval.spec.env.type:
        return dict(as_written(eval.spec.env.model_dump(), eval.written.get("env")))
    return validated(_HasEnv, {"env": {"type": name}}, "start").env.model_dump()


def stored_env(stored: Json, eval: Eval) -> Env:
    """The environment that `env_to_store` stored."""
    # A secret typed into the options is masked in the record, but is still in the eval.
    if stored == env_to_store(eval, None):
        return eval.spec.env
    return validated(_HasEnv, {"env": expand(stored)}, "the stored environment").env
