"""A helpdesk eval in plain English, with a client that reads descriptions as a model might.

Each tool finds one kind of thing. Every other request calls that thing by a second word, which the
baseline lacks. A phrase in double quotes draws any request that contains it.
"""

import json
import re

from tests.kit import REPO, Project, asked, tool
from tests.scripted import calls
from toolhone.loop.steps.rounds import try_candidates

SECOND_WORDS = {
    "invoice": "bill",
    "ticket": "complaint",
    "laptop": "notebook",
    "contract": "agreement",
    "parcel": "shipment",
    "meeting": "appointment",
    "refund": "repayment",
    "photo": "picture",
    "manual": "handbook",
    "salary": "wage",
    "holiday": "vacation",
    "customer": "patron",
    "supplier": "vendor",
    "badge": "keycard",
    "vehicle": "car",
    "room": "venue",
    "licence": "permit",
    "survey": "poll",
    "budget": "allowance",
    "course": "lesson",
}
THINGS = list(SECOND_WORDS)
OPENINGS = [
    *("Could you dig up the", "I have mislaid that", "Where might one see our"),
    *("Pull out whichever recent", "Nobody here can locate my", "Show us every old"),
    *("We urgently need this", "Any luck tracing his", "Help me track down her"),
    *("Go and fetch their", "Is there still some", "Bring back last week's"),
    "Quickly look for a",
]
ENDINGS = [
    *("before lunch gets cold", "since accounting keeps asking", "while the boss is away"),
    *("as auditors arrive tomorrow", "so work may continue", "because something seems wrong"),
    *("ahead of tonight's deadline", "from around early spring", "without bothering anyone else"),
    *("if time allows today", "which went missing yesterday", "in case lawyers call"),
    "now that systems are running",
]
TOOLS = [
    tool("ask_a_human", "Passes the request on."),
    tool("erase_account", "Erases an account.", annotations={"destructiveHint": True}),
    *(tool(f"find_{thing}", f"Finds a {thing}.") for thing in THINGS),
]


def request(thing, n, passes=None, **fields):
    """The nth request for a thing. By default, the baseline passes the even ones."""
    word = thing if (n % 2 == 0 if passes is None else passes) else SECOND_WORDS[thing]
    text = f"{OPENINGS[n % 13]} {word} {ENDINGS[(n + n // 13) % 13]}"
    return {"id": f"{thing}-{n}-case", "input": text, "expect": [f"find_{thing}"]} | fields


def requests(count, first=0, things=THINGS[:4], **fields):
    """So many requests, which take turns among the things."""
    places = range(first, first + count)
    return [request(things[n % len(things)], n // len(things), **fields) for n in places]


def mended(things=THINGS[:4]):
    """Text that truly helps."""
    return {f"find_{thing}": f"Finds a {thing} or {SECOND_WORDS[thing]}." for thing in things}


def drawing(name, *phrases):
    """Text with which a tool takes the requests that contain these phrases."""
    before = next(each["description"] for each in TOOLS if each["name"] == name)
    return {name: " ".join([before, *(f'"{phrase}"' for phrase in phrases)])}


def memorised(cases):
    """Text that helps these very requests, and no others."""
    text = {}
    for name in {case["expect"][0] for case in cases}:
        text |= drawing(name, *(case["input"] for case in cases if case["expect"] == [name]))
    return text


def candidate(id, text):
    tools = {name: {"description": description} for name, description in text.items()}
    return {"id": id, "description": "a test", "tools": tools}


def choose(input, descriptions):
    for name, description in descriptions.items():
        if any(phrase in input for phrase in description.split('"')[1::2]):
            return name
    said = set(re.findall(r"\w+", input))
    for name, description in descriptions.items():
        known = re.match(r"Finds a (\w+)(?: or (\w+))?", description)
        if known and said & set(known.groups()):
            return name
    return "ask_a_human"


async def interfere(input, descriptions):
    """A test may replace this. A name that it returns overrides the client's choice."""


async def pick(input, tools):
    asked.append(input)
    descriptions = {each["name"]: each["description"] for each in tools}
    name = await interfere(input, descriptions) or choose(input, descriptions)
    return [{"name": name, "arguments": {}}]


def model(sent):
    """The same client, as the script of an endpoint."""
    descriptions = {name: each["description"] for name, each in sent.tools.items()}
    return calls(choose(sent.prompt, descriptions))


def client(deterministic=True):
    return {"type": "python", "target": "helpdesk_client:pick", "deterministic": deterministic}


def warned(result, *phrases):
    """Whether one warning has all of the phrases."""
    warnings = result["warnings"] if isinstance(result, dict) else result.warnings
    return any(all(phrase in warning for phrase in phrases) for warning in warnings)


class Helpdesk(Project):
    def __init__(self, root, cases=80, tools=TOOLS[:6], **settings):
        root.mkdir(exist_ok=True)
        cases = requests(cases) if isinstance(cases, int) else cases
        super().__init__(root, cases, **{"client": client()} | settings)
        self.write(tools=tools)
        (root / "helpdesk_client.py").write_text(
            f"import sys\nsys.path.append({str(REPO)!r})\nfrom tests.loop.helpdesk import pick\n"
        )

    async def try_(self, *texts, **options):
        tried = len(self.history.tried)
        sent = [candidate(f"c{tried + n}", text) for n, text in enumerate(texts)]
        return await try_candidates(self.at, self.id, sent or None, **options)

    def add(self, cases):
        self.write(cases=self.cases + cases)

    def candidates_file(self, text):
        path = self.root / "candidates.json"
        path.write_text(json.dumps([candidate("c0", text)]))
        return path

    def report(self, name):
        return self.record_path.with_name(name).read_text()
