"""Input that is harmless is taken, and input that cannot be honoured is named."""

import os

import anyio
import pytest

from tests.kit import asked, cli, cli_json
from tests.loop.helpdesk import Helpdesk, mended, requests, warned

pytestmark = pytest.mark.anyio


async def test_swapping_two_copies_of_a_request_that_have_no_id_is_no_drift(tmp_path):
    cases = [{"input": case["input"], "expect": case["expect"]} for case in requests(40)]
    copies = [cases[0] | {"tags": ["billing"]}, cases[0] | {"tags": ["regression"]}]
    desk = Helpdesk(tmp_path, cases[1:] + copies)
    await desk.start()
    desk.write(cases=copies[::-1] + cases[1:])
    assert (await desk.try_(mended())).leader == "c0"


async def test_a_case_with_messages_is_named(tmp_path):
    cases = requests(8)
    cases[3]["messages"] = [{"role": "user", "content": "My order never came."}]
    assert warned(await Helpdesk(tmp_path, cases).start(), "messages")


@pytest.mark.parametrize("fields", [{"tag": "held-out"}, {"tags": ["holdout"]}, {"tag": "Holdout"}])
async def test_other_ways_to_say_held_out_are_honoured(tmp_path, fields):
    desk = Helpdesk(tmp_path, requests(10) + requests(7, first=10, **fields))
    assert (await desk.start()).cases.held_out == 7


async def test_a_spreadsheets_tag_column_is_honoured(tmp_path):
    desk = Helpdesk(tmp_path)
    rows = [
        f"{case['input']},{case['expect'][0]},{'held-out' * (n < 7)}"
        for n, case in enumerate(requests(20))
    ]
    (tmp_path / "cases.csv").write_text("\n".join(["input,expect,tag", *rows]))
    desk.settings["cases"] = "cases.csv"
    desk.write()
    assert (await desk.start()).cases.held_out == 7


@pytest.mark.parametrize("command", ["start", "run"])
def test_two_variants_are_refused_before_anything_is_spent(tmp_path, command):
    desk = Helpdesk(tmp_path, variants={"a": {}, "b": {}})
    result = cli(command, desk.path, "--variant", "a", "--variant", "b", "--root", tmp_path)
    assert result.exit_code == 2
    assert "--variant is given twice" in result.stderr
    assert not asked


def test_status_reads_the_record_in_a_folder_that_cannot_be_written(tmp_path, monkeypatch):
    desk = Helpdesk(tmp_path / "project")
    anyio.run(desk.optimize, mended())
    monkeypatch.chdir(desk.root)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    # Permissions do not stop the superuser, so the refusals are staged.
    real_open, real_access = os.open, os.access

    def read_only_open(path, flags, *more, **named):
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) and str(desk.root) in str(path):
            raise PermissionError(13, "Permission denied", str(path))
        return real_open(path, flags, *more, **named)

    monkeypatch.setattr(os, "open", read_only_open)
    monkeypatch.setattr(
        os, "access", lambda path, mode, **named: not mode & os.W_OK and real_access(path, mode)
    )

    assert cli_json("status", desk.id)["recommendation"] == "apply"
    assert [row["id"] for row in cli_json("status")["optimizations"]] == [desk.id]
