"""Small evals for the tests that use a scripted model."""

from toolhone.environments.local import open_runner
from toolhone.inputs.case_files import read_cases
from toolhone.inputs.evals import Source, load_eval
from toolhone.inputs.servers import open_servers
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Unit
from toolhone.trials.trial import Job


def tool(name, description="Does a thing.", /, **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "inputSchema": schema}


TOOLS = [
    tool("find_ticket", "Find things.", query={"type": "string", "description": "Words."}),
    tool("search_wiki", "Search for things."),
    tool("reset_password", "Reset a password."),
]


def case(expect, input="Any news on my ticket?", **fields):
    return {"id": "c", "input": input, "expect": expect} | fields


class _Ledger(list):
    def admit(self, count=1):
        """There is no limit."""

    add = list.append


async def run_trials(client, cases, tools=TOOLS, arms=None, **settings):
    """Every case once on every arm. The scored trials, in the order of arms and then cases."""
    document = {"servers": {"desk": {"tools": tools}}, "client": client, "cases": cases}
    document |= {"patience": 0} | settings
    eval = load_eval(Source.trusted(document))
    arms, ledger = arms or {"baseline": {}}, _Ledger()
    async with open_servers(eval.spec.servers, eval.folder) as servers:
        judged = any(judge.rubric for judge in eval.spec.judges)
        loaded, _ = read_cases(eval.spec.cases, eval.folder, servers.catalog, judged)
        jobs = [Job(case.id, arm) for arm in arms for case in loaded]
        async with open_runner(eval, servers.catalog, servers) as runner:
            unit = Unit(arms, {case.id: case for case in loaded}, jobs)
            await Scheduler(runner, ledger, Policy(eval.spec.patience, warm_each_arm=True)).run(
                unit
            )
    scored = {Job(trial.case, trial.arm): trial for trial in ledger if trial.passed is not None}
    return [scored[job] for job in jobs]
