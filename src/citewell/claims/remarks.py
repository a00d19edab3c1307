"""Tells a remark on the sources from a claim about the world."""

import re

from citewell.models.cross_encoder import CrossEncoder

_ABOUT_THE_SOURCES = re.compile(
    r"^(?:\w+, )?(?:the (?:\w+ )?(?:sources?|documents?|search results) (?:do|does)(?: not|n['’]t)"
    r"|none of the sources)\b"
    r"|(?:来源|资料|证据|文档|搜索结果)[中里]?[均都并也]?(?:没有|未|无法|不包含|主要|只|仅)|(?:无法|未能|没有)(?:找到|回答)",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"\b(?:but|though|although)\b|;|但", re.IGNORECASE)
_REFUSAL = "I cannot answer the question."
_SOURCES_OR_SELF = re.compile(
    r"\b(?:sources?|documents?|documentation|excerpts?|passages?|pages?|articles?|results|files?|evidence"
    r"|information|I|me)\b|[^\x00-\u2e7f]"
)


def mentions_sources(sentence: str) -> bool:
    """A remark that names neither them nor its writer, such as "The cause is unknown", may be a claim."""
    return bool(_SOURCES_OR_SELF.search(sentence))


def is_plain_remark(sentence: str) -> bool:
    return bool(_ABOUT_THE_SOURCES.search(sentence)) and not _GOES_ON.search(sentence)


async def is_remark(sentence: str, model: CrossEncoder) -> bool:
    """For a model that was not trained to tell."""
    if _GOES_ON.search(sentence) or _ABOUT_THE_SOURCES.search(sentence):
        return is_plain_remark(sentence)
    (logits,) = await model.score([(sentence, _REFUSAL)])
    return model.labels[int(logits.argmax())] == "entailment"
