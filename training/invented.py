"""Examples made by rule, for what real answers lack: tables, commands, roles, pronouns, myths and gaps.

Their wording, in phrases.json, is model-written.
"""

import json
import re
from functools import partial
from pathlib import Path

from citewell.claims.compare import Hypothesis
from citewell.claims.details import MONTHS
from citewell.claims.evidence import Evidence
from training.example import example
from training.rows import ABSENT, CONTRADICTED, REMARK, SUPPORTED, UNSUPPORTED

PHRASES = json.loads(Path(__file__).with_name("phrases.json").read_bytes())
SYLLABLES = str.split(
    "al bor cam dex el fin gar hol ix jor kel lum mar nor os pel ran sol tor ul ver wick zen"
)


def capitalized(text):
    return text[:1].upper() + text[1:]


def lowered(text):
    return (
        text[:1].lower() + text[1:] if re.match(r"(?:The|A|An|It|This|These|In|Your|You)\b", text) else text
    )


class Inventor:
    """`prose` is a list of real sentences, and `questions` of real questions."""

    def __init__(self, rng, prose, questions):
        self.rng, self.prose, self.questions = rng, prose, questions

    def pick(self, key):
        return self.rng.choice(PHRASES[key])

    def name(self):
        if self.rng.random() < 0.3:
            return self.pick("real_names")
        words = ("".join(self.rng.sample(SYLLABLES, 2)).title() for _ in range(self.rng.choice([1, 1, 2])))
        return " ".join(words)

    def identifier(self):
        first, second = self.rng.sample(PHRASES["code_words"], 2)
        forms = ["{}_{}()", "--{}-{}", "{}.{}", f"{self.pick('programs')} {{}} --{{}}", "{}_{}"]
        return self.rng.choice(forms).format(first, second)

    def distinct(self, make, count):
        found = {}
        while len(found) < count:
            found[make()] = None
        return list(found)

    def value(self, kind):
        rng = self.rng
        if isinstance(kind, list):
            return rng.choice(kind)
        if kind == "name":
            return self.name()
        if kind == "date":
            return f"{rng.choice(MONTHS)} {rng.randint(1, 28)}, {rng.randint(1990, 2027)}"

        def number(bounds):
            low, high = map(int, bounds.groups())
            value = rng.randint(low, high)
            return f"{round(value, rng.choice([0, -2, -2])) or low:,}" if high > 9999 else str(value)

        return re.sub(r"(\d+)-(\d+)", number, kind)

    def padded(self, text):
        before, after = (self.rng.choice(self.prose) if self.rng.random() < 0.3 else "" for _ in range(2))
        return f"{before}\n\n{text}\n\n{after}".strip()

    def say(self, fact, subject, value):
        return capitalized(
            self.rng.choice(fact.get("says") or fact[value.lower()]).format(s=subject, v=value)
        )

    def attributes(self):
        """A few things of one kind, and a claim that gives one of them its own value or another's."""
        rng, kind = self.rng, self.pick("things")
        noun, facts = rng.choice(kind["nouns"]), rng.sample(kind["facts"], rng.randint(2, 4))
        stranger, *names = self.distinct(self.name, rng.randint(2, 5))
        table = {name: [self.value(fact.get("value", ["Yes", "No"])) for fact in facts] for name in names}
        passages = self.describe(noun, facts, table)

        subject, place = rng.choice(names), rng.randrange(len(facts))
        fact, values, labels = facts[place], list(table[subject]), SUPPORTED
        if (dice := rng.random()) < 0.15:
            subject, labels = stranger, UNSUPPORTED
        elif dice < 0.52:
            wrong = [row[place] for row in table.values()] * 3 + [
                self.value(fact.get("value", ["Yes", "No"]))
            ]
            wrong += [v for v, f in zip(values, facts, strict=True) if f.get("value") == fact.get("value")]
            values[place] = rng.choice(wrong)
            labels = SUPPORTED if values == table[subject] else CONTRADICTED
        elif dice < 0.58:
            fact = rng.choice([other for other in kind["facts"] if other not in facts])
            values[place], labels = self.value(fact.get("value", ["Yes", "No"])), ABSENT
        facts[place] = fact

        columns = [rng.choice(one["columns"]) for one in facts]
        cell, first = f"{columns[place]}: {values[place]}", rng.choice([noun.title(), "Name"])
        other = rng.choice(names)
        earlier = self.say(facts[place - 1], subject, values[place - 1])
        # It may be wrong, which is no fault of the claim after it.
        aside = self.say(facts[place - 1], other, table[rng.choice(names)][place - 1])
        pairs = list(zip(columns, values, strict=True))
        text, before = rng.choice([
            (self.say(fact, subject, values[place]), ""),
            (self.say(fact, subject, values[place]), aside),
            (self.say(fact, rng.choice(["it", f"the {noun}"]), values[place]), earlier),
            (self.say(fact, f"the {noun}", values[place]), earlier),
            (cell, rng.choice([subject, f"{subject}:"])),
            (f"{first}: {subject}; {cell}", rng.choice(["", "Here is how they compare:"])),
            (f"{first}: {subject}; {cell}", ""),
            (f"{rng.choice(['Feature', 'Aspect'])}: {columns[place]}; {subject}: {values[place]}", ""),
            (f"{subject}: " + "; ".join(f"{column.lower()} {value}" for column, value in pairs), ""),
        ])  # fmt: skip
        question = rng.choice(["", f"Compare {' and '.join(names)}", f"What is known about {subject}?"])
        return example("attributes", Hypothesis(text, before, question), passages, labels)

    def describe(self, noun, facts, table):
        rng, form = self.rng, self.rng.choice(["table", "turned", "named", "pronouns", "pronouns", "titled"])
        if form in ("table", "turned"):
            rows = [[noun.title(), *(rng.choice(fact["columns"]) for fact in facts)]]
            rows += [[name, *values] for name, values in table.items()]
            rows = list(zip(*rows, strict=True)) if form == "turned" else rows
            lines = [f"| {' | '.join(row)} |" for row in rows]
            return [Evidence(self.padded("\n".join([lines[0], "|---|---|", *lines[1:]])))]
        passages = []
        for name, values in table.items():
            later = [name] if form == "named" else ["it", f"the {noun}"]
            subjects = [
                rng.choice(later) if place or form == "titled" else name for place in range(len(facts))
            ]
            text = " ".join(map(self.say, facts, subjects, values))
            title = rng.choice([name, f"About {name}", f"Guide: {name}"]) if form == "titled" else ""
            passages.append(Evidence(self.padded(text), title))
        if form != "titled" and rng.random() < 0.4:
            return [Evidence("\n\n".join(passage.text for passage in passages))]
        return passages

    def roles(self):
        rng, relation = self.rng, self.pick("relations")
        a, b, c, d = self.distinct(self.identifier if relation.get("code") else self.name, 4)
        score = f"{rng.randint(20, 45)}-{rng.randint(0, 19)}"

        def say(one, other):
            return rng.choice(relation["says"]).format(a=one, b=other, score=score if one != c else "17-3")

        first, second = rng.choice(relation["columns"])
        source = rng.choice([
            say(a, b),
            f"{say(a, b)} {say(c, d)}",
            f"{say(c, d)} {say(a, b)}",
            f"| {first} | {second} |\n|---|---|\n| {c} | {d} |\n| {a} | {b} |",
        ])  # fmt: skip
        x, y, labels = rng.choice(
            [(a, b, SUPPORTED)] * 4 + [(b, a, CONTRADICTED)] * 3 + [(a, d, UNSUPPORTED)]
        )
        cells = [f"{first}: {x}; {second}: {y}", f"{second}: {y}; {first}: {x}"]
        claim = rng.choice([say(x, y), say(x, y), say(x, y), *cells, f"{x}: {second.lower()} {y}"])
        if "{score}" in "".join(relation["says"]) and rng.random() < 0.6:
            year = rng.randint(1970, 2027)
            source = f"In {year}, {say(a, b)} In {year - 1}, {say(c, d)}"
            cell = rng.choice([f"{first}: {x}", f"{second}: {y}"]) if x == b else f"{second}: {y}"
            cell = f"{first}: {x}" if labels == SUPPORTED and rng.random() < 0.5 else cell
            row = f"{year}: {first.lower()} {x}; {second.lower()} {y}"
            claim = rng.choice([f"Year: {year}; {cell}", f"Year: {year}; {cell}", row])
        claim = claim if score in source else claim.replace(f" {score}", "")
        return example("roles", Hypothesis(claim), [Evidence(self.padded(source))], labels)

    def commands(self):
        rng, program = self.rng, self.pick("programs")
        tasks = rng.sample(PHRASES["tasks"], rng.randint(1, 3))

        def make():
            verb, *words = rng.sample(PHRASES["code_words"], rng.randint(2, 3))
            return " ".join([program, verb, *(rng.choice(["", "--"]) + word for word in words)])

        invented, *commands = self.distinct(make, len(tasks) + 1)
        form = self.pick("task_sources")
        source = "\n\n".join(
            form.format(task=task, title=title, command=command)
            for (task, title), command in zip(tasks, commands, strict=True)
        )
        place = rng.randrange(len(tasks))
        right = commands[place]
        command = rng.choice([right, right, right, invented, f"{right} --force", rng.choice(commands)])
        claim = self.pick("task_claims").format(task=tasks[place][0], title=tasks[place][1], command=command)
        question = rng.choice(["", f"How do I {tasks[place][0]}?"])
        labels = SUPPORTED if command == right else UNSUPPORTED
        return example("commands", Hypothesis(claim, question=question), [Evidence(source)], labels)

    def myths(self):
        """A sentence that the source has word for word, and either stands by or disowns."""
        rng = self.rng
        one, other, *more = rng.sample(self.prose, rng.randint(2, 5))
        items = rng.sample([one, *more], len(more) + 1)
        listed = "\n".join(f"{rng.choice(['-', '-', f'{n}.'])} {item}" for n, item in enumerate(items, 1))
        stance, labels = rng.choice([("owning", SUPPORTED), ("disowning", CONTRADICTED)])
        source = Evidence(self.pick(stance).format(list=listed, one=one, other=other, lower=lowered(one)))
        if (dice := rng.random()) < 0.12:
            source = Evidence(listed, self.pick(f"{stance}_titles"))
        elif dice < 0.24:
            conditional = f"{self.pick('conditions')}, {lowered(one)}"
            source = Evidence(self.padded(conditional))
            one, labels = (conditional, SUPPORTED) if stance == "owning" else (one, ABSENT)
        elif dice < 0.32 and stance == "disowning":
            told = rng.choice(["It is a myth that {}", "It is false that {}", "The claim that {} is untrue."])
            one, labels = told.format(lowered(one).rstrip(".")), SUPPORTED
        question = rng.choice(["", "", f"Is it true that {lowered(one).rstrip('.')}?"])
        return example("myths", Hypothesis(one, question=question), [source], labels)

    def wording(self, key, question, claim=""):
        """One of the phrases about the sources, filled in."""
        asked = question.rstrip("? ")
        topic = lowered(asked[:1].lower() + asked[1:]) if self.rng.random() < 0.5 else self.pick("topics")
        topic += f" for {self.name()}" * (self.rng.random() < 0.2)
        sources = self.pick("sources")
        values = {"sources": sources, "lower": lowered(sources), "topic": topic, "name": self.name()}
        return capitalized(self.pick(key).format(**values, source=self.pick("source"), claim=lowered(claim)))

    def gaps(self):
        """A remark on what the sources lack, or a claim about the world that only looks like one."""
        rng, question = self.rng, self.rng.choice(self.questions)
        source = " ".join(rng.sample(self.prose, rng.randint(1, 3)))
        text, labels = self.wording("gaps", question), REMARK
        if rng.random() < 0.3:
            subject, predicate = self.pick("negative_subjects"), self.pick("negative_objects")
            text = f"{subject} {rng.choice(['do not', 'never', 'cannot'])} {predicate}."
            said, labels = rng.choice(
                [
                    (text, SUPPORTED),
                    (f"{subject} {predicate}.", CONTRADICTED),
                    (rng.choice(self.prose), ABSENT),
                ]
            )
            source = self.padded(said)
        context = rng.choice(["", rng.choice(self.prose)]), rng.choice(["", question])
        return example("gaps", Hypothesis(text, *context), [Evidence(source)], labels)

    def near_copies(self):
        """A copy that keeps or drops its source's condition, doubt, negation, or order of numbers."""
        rng, subject, deed = self.rng, self.name(), self.value(self.pick("deeds"))
        plain, proviso = f"{subject} will {deed}.", self.pick("provisos")
        if (dice := rng.random()) < 0.3:
            faithful = [f"{proviso}, {plain}", f"{plain[:-1]} {proviso[0].lower()}{proviso[1:]}."]
            wrong = plain
        elif dice < 0.42:
            faithful, wrong = [f"{subject} {self.pick('hedges')} {deed}."], plain
        elif dice < 0.78:
            either = self.value(self.pick("negations")).format(name=subject)
            wrong, *faithful = rng.sample([re.sub(r"\[(.*)]", kept, either) for kept in ("", r"\1")], 2)
        else:
            say = partial(self.pick("results").format, a=subject, b=self.name())
            y, x = sorted(rng.sample(range(rng.choice([6, 6, 40])), 2))
            faithful, wrong = [say(x=x, y=y)], say(x=y, y=x)
        claim, labels = rng.choice([(rng.choice(faithful), SUPPORTED), (wrong, UNSUPPORTED)])
        return example(
            "near_copies", Hypothesis(claim), [Evidence(self.padded(rng.choice(faithful)))], labels
        )

    def equivalents(self):
        """A figure that its source gives in two units. Either is right, but only with its own unit."""
        rng, kind = self.rng, self.pick("equivalents")
        say = partial(rng.choice(kind["says"]).format, name=self.name())
        first, second = rng.sample([self.value(unit) for unit in rng.choice(kind["units"])], 2)
        both = rng.choice(["{} ({})", "{} ({})", "{} (about {})", "{}, or {},", "{} / {}"])
        source = say(v=both.format(first, second)).replace(",.", ".")
        crossed = re.sub(r"\d+", re.findall(r"\d+", first)[0], second)
        value = rng.choice([first, second, second, second, crossed, crossed])
        labels = SUPPORTED if value in (first, second) else UNSUPPORTED
        return example("equivalents", Hypothesis(say(v=value)), [Evidence(self.padded(source))], labels)
