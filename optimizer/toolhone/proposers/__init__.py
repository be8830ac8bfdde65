"""The built-in proposers. Each turns evidence into candidates."""

from toolhone.inputs.spec import KeywordsProposer, LlmProposer, ShortenProposer
from toolhone.proposers.brief import Brief
from toolhone.values import Json


async def propose(
    options: KeywordsProposer | LlmProposer | ShortenProposer, brief: Brief
) -> list[Json]:
    """Get the next round's candidates from the proposer that `options` names."""
    if isinstance(options, KeywordsProposer):
        from toolhone.proposers.keywords import propose_keywords

        return await propose_keywords(options, brief)
    if isinstance(options, ShortenProposer):
        from toolhone.proposers.shorten import propose_cuts

        return propose_cuts(brief)
    if brief.evidence.goal == "tokens":
        from toolhone.proposers.llm_shorten import propose_shorter

        return await propose_shorter(options, brief)
    from toolhone.proposers.llm import propose_rewrite

    return await propose_rewrite(options, brief)
