"""Rules that spoil a faithful claim, or only change its form. Each gives None where it does not apply."""

import re

from training.invented import PHRASES, lowered

NUMBER = re.compile(r"(?<![\w.,])\d+(?:[.,]\d+)*")
NAME = re.compile(r"(?<=[a-z,;] )[A-Z][a-z]+(?: [A-Z][a-z]+)*|^[A-Z][a-z]+(?: [A-Z][a-z]+)+")
AUXILIARY = re.compile(r"\b(is|are|was|were|can|will|should|must|would|could) (?!not|no |never)")
NEGATION = re.compile(r" not\b(?! only)| never\b| no longer\b|(?<=is|as|re|es|id|ld)n['’]t")
PREDICATE = re.compile(
    r"(?:The )?(?P<subject>[A-Za-z][\w'’.-]*(?: [\w'’.-]+){0,4}?) "
    r"(?:(?:is|are|was|were) |(?=(?:has|have|had|can|will|won|took|said|\w{3,}ed|\w{3,}(?:ides|ains|udes)) ))"
    r"(?P<rest>.{8,200}?)\.?"
)
CLAUSE = re.compile(
    r",? (?:because|due to|which|while|after|such as|including|making|leading to|in order to|to help|so that"
    r"|by \w+ing|and (?:can|may|is|was|has|also)) [^,.;:]{12,90}"
)
OPPOSITES = {one: other for pair in PHRASES["opposites"] for one, other in (pair, pair[::-1])}
OPPOSITES |= dict(PHRASES["overstatements"])
OPPOSITE = re.compile(rf"\b(?:{'|'.join(OPPOSITES)})\b")
UNITS = {unit: [other for other in kind if other != unit] for kind in PHRASES["units"] for unit in kind}
UNIT = re.compile(rf"[$€£]|\b(?:{'|'.join(filter(str.isalpha, UNITS))})\b")
JOINT = re.compile(r" (?:to|by|for|after|before|because|with|in|from|that|when|who|which) (?=\S+ \S+ \S)")


def _replace_one(pattern, text, rng, replacement):
    if found := list(pattern.finditer(text)):
        match = rng.choice(found)
        if (new := replacement(match[0])) is not None:
            return text[: match.start()] + new + text[match.end() :]
    return None


def _another(pattern, claim, source, rng):
    def pick(old):
        others = [new for new in pattern.findall(source) if not any(w in claim for w in new.split())]
        alike = [new for new in others if new.count(" ") == old.count(" ") and abs(len(new) - len(old)) < 2]
        return rng.choice(alike or others) if others else None

    return _replace_one(pattern, claim, rng, pick)


def _exchange(pattern, claim, rng):
    found = list(pattern.finditer(claim))
    if len(found) < 2:
        return None
    first, second = sorted(rng.sample(found, 2), key=re.Match.start)
    between = claim[first.end() : second.start()]
    if re.search(r"(?:,|\band|\bor) (?:the )?$", between):
        return None
    return claim[: first.start()] + second[0] + between + first[0] + claim[second.end() :]


def changed_number(claim, source, other, rng):
    def change(number):
        place = rng.choice([place for place, digit in enumerate(number) if digit.isdigit()][-2:])
        return number[:place] + rng.choice("123456789") + number[place + 1 :]

    return _replace_one(NUMBER, claim, rng, change)


def misplaced_number(claim, source, other, rng):
    return _another(NUMBER, claim, source, rng) if rng.random() < 0.6 else _exchange(NUMBER, claim, rng)


def misplaced_name(claim, source, other, rng):
    return _another(NAME, claim, source, rng) if rng.random() < 0.6 else _exchange(NAME, claim, rng)


def foreign_name(claim, source, other, rng):
    return _another(NAME, claim, other, rng)


def negated(claim, source, other, rng):
    return _replace_one(NEGATION, claim, rng, lambda _: "") or _replace_one(
        AUXILIARY, claim, rng, lambda verb: f"{verb}not "
    )


def denied(claim, source, other, rng):
    is_plain = PREDICATE.fullmatch(claim) and ":" not in claim and len(claim) < 120
    return rng.choice(PHRASES["denials"]).format(lowered(claim)) if is_plain else None


def changed_unit(claim, source, other, rng):
    return _replace_one(UNIT, claim, rng, lambda unit: rng.choice(UNITS[unit]))


def spliced(claim, source, other, rng):
    """The claim ends as an unrelated sentence of its source does, so that all its words are the source's."""
    words = set(re.findall(r"\w{5,}", claim))
    ends = [
        (ours.start(), sentence[theirs.start() :])
        for sentence in re.findall(r"[A-Z][^.!?\n\"]{30,200}\.", source)
        if not words & set(re.findall(r"\w{5,}", sentence))
        for ours in JOINT.finditer(claim, 25)
        for theirs in JOINT.finditer(sentence)
        if ours[0] == theirs[0] and len(sentence) - theirs.start() < 70
    ]
    if not ends:
        return None
    cut, end = rng.choice(ends)
    return claim[:cut] + end


def opposite(claim, source, other, rng):
    return _replace_one(OPPOSITE, claim, rng, OPPOSITES.get)


def added_clause(claim, source, other, rng):
    clauses = [clause for clause in CLAUSE.findall(other) if clause[-12:] not in source]
    return f"{claim.rstrip('.')}{rng.choice(clauses)}." if clauses else None


SPOILERS = [changed_number, misplaced_number, changed_unit, misplaced_name, foreign_name]
SPOILERS += [negated, denied, opposite, spliced, added_clause]


def spoiled(claim, source, other, rng):
    """The claim with one error, and the rule's name. `other` is a text to borrow wrong details from."""
    for rule in rng.sample(SPOILERS, len(SPOILERS)):
        if (changed := rule(claim, source, other, rng)) and changed != claim:
            return changed, rule.__name__
    return None, ""


def as_cell(claim, rng):
    """The sentence as a cell of a table, or as a bullet with a label."""
    parts = PREDICATE.fullmatch(claim)
    if not parts or ":" in claim or re.match(r"(?:It|They|This|These|He|She|There|You|If|In)\b", claim):
        return None
    subject, rest = parts["subject"], parts["rest"]
    if rng.random() < 0.5:
        rest = re.sub(r"\b(?:the|an?) ", "", rest)
    rest = rest[:1].upper() + rest[1:]
    first, second = rng.choice(PHRASES["subject_columns"]), rng.choice(PHRASES["other_columns"])
    forms = [f"{first}: {subject}; {second}: {rest}"] * 2
    return rng.choice([*forms, f"{subject}: {second.lower()} {rest}", f"{subject}: {rest}"])
