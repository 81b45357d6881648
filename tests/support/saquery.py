"""Compares what stock saquery prints for fabctl with what it prints for OpenSM."""
import re

FIELD = re.compile(r"^\s*([^.\s][^.]*?):?\.{2,}(.*)$")

# Fields that differ whatever the query.
# docs/development/subnet-administration.md gives the reason for each deliberate difference.
ALWAYS = {"Capability mask 2", "ActCount", "Priority"}


def records(text, ignored=()):
    """Each record as its title and a list of (field, value). A line of a table is a field with no name."""
    found = []
    for line in filter(str.strip, text.splitlines()):
        if not line[0].isspace() and re.search(r"(dump|ClassPortInfo):?\s*$", line):
            found.append((line.split(" dump")[0].rstrip(":"), []))
            continue
        if not found:
            found.append(("", []))
        field = FIELD.match(line)
        name, value = field.groups() if field else ("", " ".join(line.split()))
        if name not in ignored:
            found[-1][1].append((name, value.strip()))
    return sorted(found)


def differences(ours, theirs, deliberate):
    """Each maps queries: to their output, or to the fields that may differ. Returns a line for each other that does."""
    lines = []
    for query in theirs:
        a, b = (records(answers[query], ALWAYS.union(deliberate.get(query, ()))) for answers in (ours, theirs))
        if [len(fields) for _, fields in a] != [len(fields) for _, fields in b]:
            lines.append(f"{query}: fabctl gave\n{ours[query]}and OpenSM\n{theirs[query]}")
            continue
        for (title, mine), (_, other) in zip(a, b):
            lines += [f"{query}: {title}: fabctl {x}, OpenSM {y}" for x, y in zip(mine, other) if x != y]
    return lines
