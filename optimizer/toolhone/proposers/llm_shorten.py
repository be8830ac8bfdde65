"""The `llm` proposer under the goal `tokens`: a model writes each text at two depths of cut."""

from collections.abc import Iterator

from toolhone.candidates.edits import descriptions
from toolhone.errors import InfrastructureError
from toolhone.inputs.spec import LlmProposer
from toolhone.proposers.brief import Brief
from toolhone.proposers.shorten import Cut, Depth, new_candidates
from toolhone.providers.prices import estimate_usd
from toolhone.providers.text import DATA_NOTICE, data_block, json_in, quoted
from toolhone.providers.wire import Prompt, said
from toolhone.providers.writer import open_writer, work_through
from toolhone.values import Json, tokens

_PAGE_CHARS = 16_000
_WORTH_CUTTING_CHARS = 40
_SYSTEM = f"""\
You shorten the text of tools and of their parameters, which a model reads to choose a tool and to \
fill in its arguments. For each numbered text, write two versions in plain prose.

"short" keeps every fact that a caller needs: what it does, how it differs from similar tools, \
formats, limits, defaults, side effects and warnings. It drops repetition, filler and whatever the \
name already says. "shortest" keeps only what it takes to choose and call it rightly, and any \
warning about what cannot be undone. Never add a fact or an ability.

{DATA_NOTICE}

Reply with one JSON list: [{{"n": 1, "short": "…", "shortest": "…"}}]"""


async def propose_shorter(options: LlmProposer, brief: Brief) -> list[Json]:
    """Candidates at a few depths, or none if they have been tried."""
    written: dict[str, dict[str, str]] = {"short": {}, "shortest": {}}

    async def ask(page: list[Json]) -> None:
        reply = json_in(await writer.write(_prompt(page)))
        if not isinstance(reply, list):
            raise InfrastructureError(f"{writer.who} gave no list of texts.")
        old_texts = {entry["n"]: entry["text"] for entry in page}
        for entry in (e for e in reply if isinstance(e, dict) and isinstance(e.get("n"), int)):
            for depth, texts in written.items():
                if entry["n"] in old_texts and isinstance(new := entry.get(depth), str) and new:
                    texts[old_texts[entry["n"]]] = new

    def cut(depth: str) -> Cut:
        return lambda text: written[depth].get(text, text)

    if not (pages := list(_pages(brief))):
        return []
    async with open_writer(options, brief.afford, brief.spend) as writer:
        undone, error = await work_through(pages, ask)
    if undone:
        brief.warn(f"The proposer left {sum(map(len, undone))} texts as they were: {error}")
    depths = [
        Depth("llm-short", "The same facts fit in fewer words.", cut("short"), cut("short")),
        Depth(
            "llm-shortest-descriptions",
            "Few words are enough to pick a tool. Parameters keep their facts.",
            cut("shortest"),
            cut("short"),
        ),
        Depth(
            "llm-shortest",
            "Few words are enough to pick a tool, and to call it.",
            cut("shortest"),
            cut("shortest"),
        ),
    ]
    return new_candidates(brief, depths)


def estimate_shorter_usd(options: LlmProposer, brief: Brief) -> float | None:
    """About what `propose_shorter` costs. None if no price is known."""
    sizes = [tokens(page) for page in _pages(brief)]
    costs = [
        estimate_usd(options.provider, options, size + tokens(_SYSTEM), size) for size in sizes
    ]
    return None if None in costs else sum(cost or 0.0 for cost in costs)


def _prompt(page: list[Json]) -> Prompt:
    return Prompt(_SYSTEM, [said(data_block(map(quoted, page)))])


def _pages(brief: Brief) -> Iterator[list[Json]]:
    """Each different text once, with the first place where it stands."""
    if any(candidate.id.startswith("llm-short") for candidate in brief.rules.earlier):
        return
    places: dict[str, str] = {}
    for tool in (t for t in brief.rules.catalog.tools if t.key in brief.rules.editable):
        for pointer, text in descriptions(tool).items():
            provable = brief.sees_arguments or pointer == "/description"
            if provable and len(text) >= _WORTH_CUTTING_CHARS:
                places.setdefault(text, f"{tool.key} {pointer}")
    page: list[Json] = []
    for number, (text, place) in enumerate(places.items(), 1):
        if page and len(quoted(page)) + len(text) > _PAGE_CHARS:
            yield page
            page = []
        page.append({"n": number, "of": place, "text": text})
    if page:
        yield page
