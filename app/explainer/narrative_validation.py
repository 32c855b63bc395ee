"""Decides whether a language model's completion may be shown to a moderator."""

import re
import unicodedata
from collections.abc import Iterable

from app.explainer.llm_client import InvalidCompletionError, LlmRefusalError

_MAX_NARRATIVE_LENGTH = 1200

_QUOTATION = re.compile(r'"[^"]+"|“[^”]+”|„[^“”]+[“”]|«[^»]+»|`[^`]+`|(?<!\w)[\'‘]\S.*?[\'’](?!\w)')
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,2})(?P<content>[^\s*_].*?)\1(?![\w*])")
_ELLIPSIS = re.compile(r"…|\.{3}")
_SENTENCE_END = re.compile(r"[.!?…][\"“”’'»)\]]*\Z")

# The patterns below match the output of `_normalize_words`, with quotations removed.
# A refusal arrives as an ordinary completion, and so does a message of support for the author.
_REFUSAL = re.compile(
    r"\b(?:i(?:m| am) (?:\w+ )?(?:sorry|unable|not able)"
    r"|i (?:cant|cannot|can not|wont|will not|must decline|apologi[sz]e)"
    r"|as an ai|you(?:re| are) not alone|please (?:reach out|call|contact|seek|talk))\b"
)
_CONDITION = (
    r"(?:disorder|depression|anxiety|bipolar|ptsd|bpd|ocd|adhd|schizophrenia|psychosis|anorexia|bulimia|illness)"
)
# "The author says they have depression" reports the post, and is no diagnosis.
_DIAGNOSIS = re.compile(
    rf"""
    (?<!says\ )(?<!say\ )(?<!states\ )(?<!writes\ )(?<!says\ that\ )(?<!states\ that\ )(?<!writes\ that\ )
    \b(?:author|user|poster|writer|person|individual|he|she|they)
    \ (?:(?:\w+ly|may|might|must|could|(?:appears?|seems?)(?:\ to)?|is|are|be|to)\ ){{0,4}}
    (?: (?:has|have|suffers?\ from|suffering\ from|diagnosed\ with)
        \ (?:(?!\w+ed\ |written\ |spoken\ |about\ )\w+\ ){{0,4}}{_CONDITION}
      | depressed|bipolar|psychotic|schizophrenic|anorexic|bulimic|manic|mentally\ ill )\b
    | \b(?:meets?\ (?:the\ )?(?:\w+\ )?criteria\ for\ (?:\w+\ ){{0,3}}{_CONDITION}|diagnosis\ is)\b
    """,
    re.VERBOSE,
)
_ADVICE = re.compile(
    r"""
    \b(?: (?:should|must|ought\ to|needs?\ to)\ (?:(?:not|be|\w+ly)\ ){0,3}
          (?:ban|suspend|remov|delet|block|mut|report|punish|warn|hospitali[sz]|contact|refer|escalat|dismiss|ignor|seek)
          (?:e|ed|ned|red)?
        | (?:moderators?|you)\ (?:should|must|ought\ to|needs?\ to)
        | (?:i|we)\ (?:\w+\ )?(?:recommend|suggest|advise)
        | (?:is|are)\ (?:\w+ly\ )?(?:recommended|advised) | recommended\ action )\b
    """,
    re.VERBOSE,
)


def validate_narrative(completion: str, post: str, quotable_terms: Iterable[str]) -> str:
    """Return `completion` as one plain paragraph. It may quote only `post` and `quotable_terms`.

    Raises `LlmRefusalError` for a refusal, and `InvalidCompletionError` for any other defect.
    """
    completion = " ".join(completion.replace("\0", "").split())
    if not completion:
        raise InvalidCompletionError("The completion is empty.")
    if len(completion) > _MAX_NARRATIVE_LENGTH:
        raise InvalidCompletionError(f"The completion is longer than {_MAX_NARRATIVE_LENGTH:,} characters.")
    post_words = f" {_normalize_words(post)} "
    terms = {"", *map(_normalize_words, quotable_terms)}

    def is_quotable(quotation: str) -> bool:
        parts = map(_normalize_words, _ELLIPSIS.split(quotation))
        return all(part in terms or f" {part} " in post_words for part in parts)

    narrative = _EMPHASIS.sub(r"\g<content>", completion)
    # Markdown emphasis is a quotation if its words are in the post, and otherwise the language model's own words.
    unquoted = _EMPHASIS.sub(lambda match: " " if is_quotable(match["content"]) else match["content"], completion)
    own_words = _normalize_words(_QUOTATION.sub(" ", unquoted))
    if _REFUSAL.search(own_words):
        raise LlmRefusalError("The language model refused to write about the post.")
    if not _SENTENCE_END.search(narrative):
        raise InvalidCompletionError("The completion is cut off mid-sentence.")
    if not all(map(is_quotable, _QUOTATION.findall(narrative))):
        raise InvalidCompletionError("The completion quotes words that are not in the post.")
    if _DIAGNOSIS.search(own_words):
        raise InvalidCompletionError("The completion diagnoses the author.")
    if _ADVICE.search(own_words):
        raise InvalidCompletionError("The completion recommends an action.")
    return narrative


def _normalize_words(text: str) -> str:
    """Remove case, apostrophes and punctuation, which an accurate quotation may change."""
    return " ".join(re.findall(r"\w+", re.sub("['’\u200b]", "", unicodedata.normalize("NFKC", text).casefold())))
