"""Find an answer that is stated in words, in a response without a box."""

import re

from minicpm_math.answers.normalise import is_number, is_word, normalise

# A final answer comes at the end; one further back was a step on the way.
_ENDING = 2000
_LONGEST_SENTENCE = 300

_CUE = re.compile(
    r"\b(?:answers?|ans|final result)(?: to (?:the|this) (?:problem|question))?[*_ ]{0,4}"
    r"(?:(?:is|are|equals|must be|should be)\b(?:,? (?:therefore|thus|indeed|then),?)?[*_ ]{0,4}:?"
    r"|[:=：]|(?=\n))"
    r"|答案(?:是|为)?[:：]?|^#### (?=-?\d[\d,.]*$)",
    re.IGNORECASE | re.MULTILINE,
)
_CONCLUSION = re.compile(
    r"(?:^|(?<=[.\n]))[ *]{0,4}(?:therefore|thus|hence|so),? the [a-z ]{1,60} (?:is|equals) "
    r"(?=(?:(?!\. )[^\n]){1,80}\Z)",
    re.IGNORECASE,
)
_SUPPOSED = re.compile(
    r"\b(?:if|suppose|assume|assuming|whether|maybe|perhaps|guess|unless|not|doubt|wrong|incorrect"
    r"|cannot|can't|don't)\b[^.,\n]*$",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(
    r"(?<!\.)\.(?=[\s*]|$)|\n|。|,? \(?(?:because|since|as|which|attained|achieved)\b"
    r"|, and (?:it|this|that|we)\b"
)
_UNSURE = re.compile(
    r"\b(?:either|maybe|perhaps|probably|possibly|likely|not|unknown|unclear|might|between|about"
    r"|at (?:least|most)|roughly|approximately|something|somewhere)\b|\?",
    re.IGNORECASE,
)
_WITHDRAWN = re.compile(
    r"\b(?:wait|wrong|incorrect|mistake|not sure|actually|maybe|perhaps|but that)\b|^\W*or\b",
    re.IGNORECASE,
)


def stated_answer(text: str) -> str | None:
    """What follows the last "the answer is" or "Answer:", or a response that is only a value."""
    ending = text.strip()[-_ENDING:].replace("<answer>", "Answer: ").replace("</answer>", "\n")
    cues = list(_CUE.finditer(ending)) or list(_CONCLUSION.finditer(ending))
    if not cues:
        return _unwrap(ending) if _is_bare_value(ending) else None
    cue = cues[-1]
    if _SUPPOSED.search(ending[max(0, cue.start() - 60) : cue.start()]):
        return None
    rest = ending[cue.end() :].lstrip(" \t\r\n*_:")
    display = re.match(r"\$\$.+?\$\$|\\\[.+?\\\]", rest, re.DOTALL)
    stop = _SENTENCE_END.search(rest, display.end() if display else 0)
    sentence = rest[: stop.start()] if stop else rest
    if len(sentence) > _LONGEST_SENTENCE or _UNSURE.search(sentence):
        return None
    if _WITHDRAWN.search(rest[len(sentence) :]) or (" or " in sentence and "=" not in sentence):
        return None
    return _unwrap(sentence)


def _is_bare_value(text: str) -> bool:
    if len(text) > 80 or "\n" in text or "\\boxed" in text:
        return False
    tokens = normalise(text)
    return any(map(is_number, tokens)) and not any(map(is_word, tokens))


def _unwrap(sentence: str) -> str | None:
    answer = sentence.strip(" \t\r\n*_`").removesuffix(".")
    answer = re.sub(r"(?<!\\)\$|\\[()\[\]]|\*\*(?!\w)", "", answer).strip()
    return answer if "\\boxed" not in answer and normalise(answer) else None
