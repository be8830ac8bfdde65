"""The search: what it sees of a tool, how it ranks, and its cache of embeddings."""

import numpy as np
import pytest

from tests.scripted import scripted, vectors
from toolhone.errors import PermanentError
from toolhone.inputs.catalog import Catalog, Listing
from toolhone.inputs.spec import Ranking
from toolhone.retrieval.embeddings import Embedder
from toolhone.retrieval.index import Search
from toolhone.retrieval.terms import document, terms

pytestmark = pytest.mark.anyio

TOPICS = (("weather", "umbrella"), ("mail", "inbox"), ("calendar", "meeting"))


@pytest.fixture(autouse=True)
def temporary_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def endpoint():
    """Its vectors have one axis for each topic, and are not of unit length."""

    def embed(request):
        texts = [text.lower() for text in request.body["input"]]
        return vectors(
            [[3.0 * any(w in text for w in topic) for topic in TOPICS] for text in texts]
        )

    with scripted(embed) as server:
        yield server


def hybrid(endpoint, weight=0.8, model="topics"):
    embeddings = {"model": model, "base_url": endpoint.model()["base_url"]}
    return Ranking(dense_weight=weight, embeddings=embeddings)


def embedded(endpoint):
    return sorted(text for request in endpoint.requests for text in request.body["input"])


def catalog(**descriptions):
    tools = [{"name": name, "description": text} for name, text in descriptions.items()]
    return Catalog.of({"server": Listing(tools)})


CATALOG = catalog(forecast="The weather.", send="Send mail today.", book="Book a calendar slot.")


async def ranked(request, tools=CATALOG, ranking=None, count=9, pool=None):
    index = await Search(ranking or Ranking()).index(tools, [request])
    return [tool.key for tool in index.top(request, count, pool)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Listing the tickets", ["list", "ticket"]),
        ("list_open-tickets", ["list", "open", "ticket"]),
        ("GitHub", ["github", "git", "hub"]),
        ("parseHTMLPage", ["parsehtmlpag", "pars", "html", "page"]),
        ("URLs", ["url"]),
        ("a, I; of ?!", []),
        ("Größe", ["grösse"]),
    ],
)
def test_terms_are_stems_of_whole_words_and_of_their_parts(text, expected):
    assert terms(text) == expected


def test_a_document_holds_the_name_the_description_and_nested_parameters():
    inner = {"type": "object", "properties": {"due_date": {"description": "Deadline"}}}
    schema = {"properties": {"tasks": {"items": inner, "default": [{"description": "secret"}]}}}
    raw = {"name": "add_tasks", "description": "Plan work.", "inputSchema": schema}
    [tool] = Catalog.of({"server": Listing([raw])}).tools
    assert document(tool) == "add tasks: Plan work. tasks due date Deadline"


async def test_bm25_scores_follow_the_formula():
    tools = catalog(xx="apple apple pear", yy="pear")
    index = await Search(Ranking()).index(tools, [])
    half = 1.5 * (0.25 + 0.75 * 4 / 3)
    assert index.scores("apple") == pytest.approx([np.log(2) * 2 / (2 + half), 0])


async def test_a_rare_term_outranks_a_common_one():
    tools = catalog(aa="search records", bb="search people", cc="invoice totals")
    assert await ranked("search invoice", tools) == ["cc", "aa", "bb"]


@pytest.mark.parametrize("text", ["quantum physics", "of the", "?"])
async def test_bm25_finds_no_tool_that_shares_no_term(text):
    assert await ranked(text) == []


async def test_a_tie_does_not_depend_on_the_order_of_the_list():
    for tools in (catalog(aa="find", bb="find"), catalog(bb="find", aa="find")):
        assert await ranked("find", tools, count=1) == ["aa"]


async def test_a_pool_is_applied_before_the_count():
    assert await ranked("send mail about weather", count=1) == ["send"]
    assert await ranked("send mail about weather", count=1, pool=["forecast"]) == ["forecast"]
    assert await ranked("send mail", pool=["book"]) == []


async def test_a_tool_with_no_terms_does_not_stop_the_search():
    assert await ranked("mail", catalog(a="", send="mail")) == ["send"]


async def test_embeddings_find_a_tool_that_shares_no_term(endpoint):
    assert await ranked("Take an umbrella?") == []
    assert await ranked("Take an umbrella?", ranking=hybrid(endpoint), count=1) == ["forecast"]


@pytest.mark.parametrize(("weight", "winner"), [(0.4, "send"), (0.6, "forecast")])
async def test_dense_weight_decides_where_the_two_disagree(endpoint, weight, winner):
    assert await ranked("umbrella today", ranking=hybrid(endpoint, weight), count=1) == [winner]


async def test_each_text_is_embedded_once_for_each_model(endpoint):
    await Embedder(hybrid(endpoint).embeddings).load(["mail", "mail", "weather"])
    again = Embedder(hybrid(endpoint).embeddings)
    await again.load(["mail", "meeting"])
    assert embedded(endpoint) == ["mail", "meeting", "weather"]
    assert again.vector("mail").tolist() == [0, 1, 0]
    await Embedder(hybrid(endpoint, model="other").embeddings).load(["mail"])
    assert embedded(endpoint).count("mail") == 2


async def test_a_damaged_cache_is_named_with_the_fix(endpoint, tmp_path):
    (tmp_path / "toolhone").mkdir()
    (tmp_path / "toolhone" / "embeddings.sqlite").write_text("not a database" * 100)
    with pytest.raises(PermanentError, match=r"cache of embeddings.*Delete it"):
        await Embedder(hybrid(endpoint).embeddings).load(["mail"])
