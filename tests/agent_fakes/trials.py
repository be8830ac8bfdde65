"""Runs an eval's cases once each, with no optimization around them."""

from toolhone.environments.local import open_runner
from toolhone.errors import ToolhoneError
from toolhone.inputs.cases import Case
from toolhone.inputs.evals import Source, load_eval
from toolhone.inputs.servers import open_servers
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Unit
from toolhone.trials.trial import Job


class Ledger(list):
    def admit(self, count=1):
        pass

    def add(self, trial):
        self.append(trial)


async def run_trials(document, folder, text=None):
    """The trials in the order of the cases, and the error that ended the run, if any."""
    eval = load_eval(Source(kind="dict", path=str(folder), document=document))
    cases = {case["id"]: Case.model_validate(case) for case in document["cases"]}
    unit = Unit({"arm": text or {}}, cases, [Job(id, "arm") for id in cases])
    trials, error = Ledger(), None
    try:
        async with (
            open_servers(eval.spec.servers, eval.folder) as servers,
            open_runner(eval, servers.catalog, servers) as runner,
        ):
            await Scheduler(runner, trials, Policy(patience=0)).run(unit)
    except ToolhoneError as raised:
        error = raised
    return sorted(trials, key=lambda trial: list(cases).index(trial.case)), error
