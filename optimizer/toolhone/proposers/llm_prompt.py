"""The llm proposer's instructions."""

from toolhone.evidence.model import Evidence
from toolhone.inputs.spec import Ranking
from toolhone.providers.text import DATA_NOTICE

_REPLY = """\
# Your reply
Reply with one JSON object and nothing after it:
{"description": "one or two sentences: what goes wrong, and why this text should mend it",
 "tools": {"TOOL": {"description": "the whole new description"}}}"""

_REWRITE = """\
You rewrite the descriptions of tools so that a client picks the right tool for each request. \
You are shown the tools to rewrite, the requests on which the client went wrong, and the other \
tools that compete for those requests.

# How the client picks
{client}

# How to write
- First work out what each tool's errors have in common, and where the line runs between it and \
the tools that it is confused with. Then describe that kind of request.
- Your text is judged on requests that you will never see. Do not copy requests, or the names, \
numbers and one-off details in them.
- Every tool's requests count. A description that claims more than its share loses, and so does \
one that breaks requests which go right today: keep what makes those work.
- A tool marked "destructive" must draw no request that is not meant for it: describe it narrowly.
- Stay true. Keep each fact, limit and warning of the present text, and claim no ability that \
the text, the parameters and the requests meant for the tool do not show.
- Be brief, since every request pays for every word: two to four sentences, unless the present \
text's facts need more.
- Labels can be wrong. A request marked "disputed" has a near twin with another label: do not \
bend a description to fit it.

# What may change
Only the tools under "Tools to rewrite"; leave out any that you cannot improve. Keep their names. \
Where a parameter's text misleads, or arguments come out wrong, add "schemaText" beside \
"description": an object from a pointer listed for that tool to its new text. Nothing else in a \
schema can change.

{notice}

{reply}"""

_MODEL = """\
A language model reads the request and the names, descriptions and parameters of {which}, then \
calls the tools that fit, or none. It follows plain guidance: say what the tool does, when to use \
it and, where two are confused, what belongs to the other one, by name."""

_WORDS = """\
It matches word stems (BM25) in each tool's name, description and parameters. It understands \
nothing: "not for invoices" attracts requests about invoices. So never name a rival or its \
subject. Use the nouns and verbs that this tool's users say, and their common synonyms, in \
readable sentences, and drop words that draw in other tools' requests. Words that few tools have \
weigh most, repeating a word adds little, and padding dilutes the rest. A request that went to \
no tool shares no word with any, and a tool that wrongly takes many has a word too common."""

_MEANING = """\
It scores each tool's name, description and parameters by closeness of meaning (embeddings, \
weight {dense:.0%}) and by shared words. It does not understand negation: "not for invoices" \
attracts requests about invoices. So do not mention a rival's subject. Open with what users ask \
this tool for, in their words; text far into a long description may not count at all."""

_BOTH = """\
There are two steps. First a search picks a few tools. {search}
Then a client reads those tools' text and calls the ones that fit. A request that was "never \
retrieved" needs its vocabulary in the description. One that was "retrieved but not chosen" needs \
a clearer statement of when to use the tool, put positively."""

_AGENT = """
The model runs in an agent, which may first find tools by a keyword search over their names and \
descriptions. So also use the words that users say, and put what matters first."""

FROM_NAME = f"""\
You write a first description for tools of which only the name is known. A client will choose \
among tools by these descriptions. In one to three sentences, say what the name implies that the \
tool does and which requests it is for, in the words that users would say. Invent no parameters, \
limits or guarantees.

{DATA_NOTICE}

{_REPLY}"""

MEND = """\
That reply was refused:
{problems}

Mend every problem, and send the whole JSON object again."""

HEADINGS = {
    "missed": "Meant for it, but not sent to it",
    "stolen": "Sent to it, but not meant for it",
    "crowded": "Not meant for it, but the search ranked it above the right tool",
    "misused": "Sent to it, but with the wrong arguments, order or count",
    "right": "Rightly sent to it; keep these working",
}


def rewrite_instructions(evidence: Evidence, ranking: Ranking | None) -> str:
    """The system prompt for a rewrite, with advice that suits how the client picks tools."""
    return _REWRITE.format(client=_client(evidence, ranking), notice=DATA_NOTICE, reply=_REPLY)


def _client(evidence: Evidence, ranking: Ranking | None) -> str:
    dense = ranking.dense_weight if ranking else 0
    search = _MEANING.format(dense=dense) if dense else _WORDS
    if evidence.regime == "search":
        return f"A search engine ranks the tools, and the top hit is called. {search}"
    if evidence.regime == "retrieve":
        return _BOTH.format(search=search)
    which = "the few tools offered for it" if evidence.regime == "pool" else "all of the tools"
    advice = _MODEL.format(which=which)
    if evidence.regime == "agent":
        advice += _AGENT
    return advice
