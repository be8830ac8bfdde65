"""The kit's eval on sheets, with an answerer that does as the kit's client does."""

from benchmarks.sheet_worlds import answer_all
from tests.kit import Project, candidate
from toolhone.loop.steps.rounds import try_candidates


def picks(sheet):
    """Even requests pass. The first tool's text may say "fix=all" or "break=2,4"."""
    names = [tool["name"] for tool in sheet["tools"]]
    words = dict(word.partition("=")[::2] for word in sheet["tools"][0]["description"].split())

    def says(word, n):
        return bool({"all", str(n)} & set(words.get(word, "").split(",")))

    answers = []
    for request in sheet["requests"]:
        n = int(request["input"][3:-1])
        right = (n % 2 == 0 or says("fix", n)) and not says("break", n)
        call = {"name": names[(n // 2 + (0 if right else 1)) % 2], "arguments": {}}
        answers.append({"n": request["n"], "calls": [call]})
    return answers


class Desk(Project):
    def __init__(self, root, cases=100, **settings):
        super().__init__(root, cases, **{"client": {"type": "sheets"}} | settings)

    async def answer(self, answerer=picks, fresh=True):
        return await answer_all(self.at, self.id, answerer, fresh)

    async def up_to_finish(self, text="fix=all"):
        await self.start()
        await self.answer()
        await try_candidates(self.at, self.id, [candidate("hopeful", text)])
        await self.answer()
        return await self.finish()
