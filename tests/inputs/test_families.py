"""Which requests count as one piece of evidence."""

import random

import pytest

from tests.loop.helpdesk import Helpdesk, drawing, mended, requests, warned
from toolhone.inputs.cases import Case
from toolhone.inputs.families import family_names

pytestmark = pytest.mark.anyio

PASSWORD_REQUESTS = """\
I forgot my password
Can you reset my password?
My login stopped working this morning
I'm locked out of my account
The portal says my credentials are wrong
Need a new password for email
How do I get back into the intranet?
It keeps rejecting what I type at sign-in
Send me a reset link
My password expired over the holidays
Someone may know my password, so change it
I can't remember how to log in
Too many failed attempts, what now?
The temporary code you gave me has run out
Help, the VPN won't accept me
I never set a passphrase and now it wants one
Could I pick a different password?
Back from leave and nothing lets me in
Windows says the user name or password is incorrect
I typed it with caps lock on and got blocked
Please clear my old credentials
My sticky note with the login went missing
Is there a way to recover access?
Security told me to rotate my password today
The sign-in page just shakes at me
I need to get into payroll but forgot the secret
New phone, and I don't know my password any more
Unlock me and give me a fresh one
What was my password again?
Authentication fails every time I try""".splitlines()
PEOPLE = ["Ana", "Bo Chen", "Carlos", "Dee O'Neil", "Émile", "Fatima", "Gus", "Hana van Dijk"]


def count(*texts, labels=None, families=None):
    cases = [
        Case(
            id=str(n),
            input=text,
            expect=[labels[n] if labels else "tool"],
            family=families[n] if families else None,
        )
        for n, text in enumerate(texts)
    ]
    return len(set(family_names(cases).values()))


def with_names_and_numbers(cases):
    return [
        case | {"id": f"{case['id']}-{n}", "input": f"{case['input']} for {who}, ref {4100 + n}"}
        for case in cases
        for n, who in enumerate(PEOPLE)
    ]


def with_ticket_numbers(word):
    inputs = [f"What became of {word} {7000 + 13 * n}?" for n in range(30)]
    return [{"input": text, "expect": ["find_ticket"]} for text in inputs]


def test_thirty_ways_to_ask_for_one_tool_are_thirty_families():
    assert count(*PASSWORD_REQUESTS) == len(PASSWORD_REQUESTS) == 30


@pytest.mark.parametrize(
    "texts",
    [
        ("Close ticket 4411", "Close ticket 98", "close ticket #T-7."),
        ("Email the report to Ana", "Email the report to Bo Chen"),
        ("Ana needs a new laptop", "Carlos needs a new laptop"),
        ("Invite ana@example.com to the team", "Invite bo@example.org to the team"),
        ('Search the wiki for "leave policy"', 'Search the wiki for "printers"'),
        ("Reset my password", "Please reset my password", "Hi, reset my password, thanks!"),
        ("Book a large room for Monday morning", "Book a small room for Tuesday morning"),
        ("查询订单 12345 的状态", "查询订单 67890 的状态"),
        ("查询订单12345的状态", "查询订单67890的状态"),
    ],
)
def test_a_word_a_name_or_a_number_makes_no_new_family(texts):
    assert count(*texts) == 1


def test_requests_without_spaces_are_not_one_family_for_having_a_number():
    assert count("请 查询订单12345的状态", "请 把第3个会议室的投影仪修好") == 2


@pytest.mark.parametrize("mark", ["—", " - ", "«", "Ⓐ", "🅰", "ǅ", "\u200b", "'"])
def test_any_character_may_begin_a_word(mark):
    assert count(f"tell me about {mark} grades", f"{mark} is the grade that I was given") == 2


def test_a_word_that_changes_the_tool_makes_another_request():
    texts = [
        "Could you open the ticket about my printer",
        "Could you close the ticket about my printer",
    ]
    assert count(*texts, labels=["open", "close"]) == 2


def test_a_cases_own_family_overrides_the_guess():
    assert count("Close ticket 1", "Close ticket 2", families=["a", "b"]) == 2
    assert count(*PASSWORD_REQUESTS[:3], families=["a", "a", None]) == 2


def test_the_order_of_cases_changes_no_family():
    cases = [Case(**case) for case in with_names_and_numbers(requests(24))]
    assert family_names(random.Random(0).sample(cases, len(cases))) == family_names(cases)


async def test_filling_in_names_and_numbers_adds_no_evidence(tmp_path):
    settings = {"optimize": {"held_out": 0}}
    cases = requests(21, passes=True) + requests(3, first=24, passes=False)
    plain = await Helpdesk(tmp_path / "a", cases, **settings).optimize(mended())

    padded = Helpdesk(tmp_path / "b", with_names_and_numbers(cases), **settings)
    result = await padded.optimize(mended())

    assert warned(result, "192 cases make 24 families")
    assert (result.recommendation, result.gain.p) == ("inconclusive", 1 / 8)
    assert result.gain.model_dump() == pytest.approx(plain.gain.model_dump())


async def test_a_family_is_held_out_whole_or_not_at_all(tmp_path):
    desk = Helpdesk(tmp_path, with_names_and_numbers(requests(24)))
    await desk.start()
    held_out, seen = (
        {case.id.rpartition("-")[0] for case in cases}
        for cases in (desk.history.held_out, desk.history.seen)
    )
    assert held_out
    assert not held_out & seen


async def test_one_request_with_thirty_ticket_numbers_proves_nothing(tmp_path):
    result = await Helpdesk(tmp_path, with_ticket_numbers("complaint")).optimize(mended())
    assert warned(result, "30 cases make 1 family")
    assert (result.recommendation, result.gain.p) == ("inconclusive", 0.5)
    assert result.gain.low < 0


async def test_the_guard_counts_a_broken_family_once(tmp_path):
    cases = requests(80) + with_ticket_numbers("ticket")
    desk = Helpdesk(tmp_path, cases, optimize={"held_out": 0})
    await desk.start()
    (tried,) = (await desk.try_(mended() | drawing("ask_a_human", "What became of"))).candidates
    assert (tried.status, len(tried.broken)) == ("allowed", 30)
