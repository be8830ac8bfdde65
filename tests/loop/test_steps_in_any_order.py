import json
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import anyio
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests import kit
from tests.kit import TOOLS, Project, tool
from toolhone import ToolhoneError
from toolhone.loop.steps.evidence import evidence_page
from toolhone.loop.steps.propose import propose

TEXTS = [
    "fix=all",
    "fix=1,3,5",
    "fix=all break=0,2,4,6,8",
    "fix=all wipe=1,3,5",
    "same",
    "fix=7 fail=1,3,5",
]


class Steps(RuleBasedStateMachine):
    @initialize(most_trials=st.sampled_from([110, 200, 10_000]), race=st.booleans())
    def start(self, most_trials, race):
        self.most_trials, self.outputs, self.closed_with = most_trials, [], None
        client = {"type": "python", "target": "kit_client:pick"}
        options = {"max_variants": 4, "race": race}
        self.project = Project(
            Path(tempfile.mkdtemp()),
            30,
            client=client,
            limits={"max_trials": most_trials},
            optimize=options,
        )
        self.take(self.project.start)

    def teardown(self):
        os.environ.pop("KIT_MENDED", None)
        if hasattr(self, "project"):
            shutil.rmtree(self.project.root)

    def take(self, step, *arguments, **options):
        try:
            result = anyio.run(partial(step, *arguments, **options))
        except ToolhoneError as error:
            self.outputs.append(str(error))
        else:
            self.outputs.append(result.model_dump_json())
            own = {"warnings", "next", "price", "draft"}
            if options.get("dry_run"):
                own.add("preview")  # of candidates that were not stored
            assert result.model_dump(exclude=own) == self.project.status().model_dump(exclude=own)

    @rule(
        texts=st.lists(st.sampled_from(TEXTS), min_size=1, max_size=3, unique=True),
        dry_run=st.sampled_from([False, False, True]),
    )
    def try_(self, texts, dry_run):
        self.take(self.project.try_, *texts, dry_run=dry_run)

    @rule()
    def mend_and_retry(self):
        os.environ["KIT_MENDED"] = "1"
        self.take(self.project.try_, retry=True)

    @rule(draft_only=st.booleans())
    def propose(self, draft_only):
        self.take(propose, self.project.at, self.project.id, draft_only)

    @rule()
    def evidence(self):
        self.outputs.append(json.dumps(evidence_page(self.project.at.store, self.project.id)))

    @rule(drifted=st.sampled_from([False, False, True]))
    def edit_the_server(self, drifted):
        self.project.write(tools=[*TOOLS, *[tool("gamma")] * drifted])

    @precondition(lambda self: len(self.outputs) > 2)
    @rule(confirm=st.booleans())
    def finish(self, confirm):
        self.take(self.project.finish, confirm=confirm)

    @invariant()
    def the_promises_hold(self):
        history = self.project.history
        assert history.trials_spent <= self.most_trials
        assert len(history.tried) <= 4
        if history.record.finish:
            self.closed_with = self.closed_with or [history.record.rounds]
            assert [history.record.rounds] == self.closed_with
        else:
            told = " ".join(self.outputs + kit.asked)
            assert not any(case.id in told or case.input in told for case in history.held_out)


# Shrinking replays whole optimizations for many minutes, and twelve steps can be read as they are.
Steps.TestCase.settings = settings(
    max_examples=15, stateful_step_count=12, phases=[Phase.explicit, Phase.reuse, Phase.generate]
)
test_the_steps_keep_their_promises_in_any_order = Steps.TestCase
