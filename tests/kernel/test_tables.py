"""Whole multi-segment tables, as stock saquery prints them for fabctl and for OpenSM."""

import re

from support import saquery

# Hosts race to create their groups, which decides the MLIDs.
# The other differences are in docs/development/subnet-administration.md.
GROUP = ("mlid", "Mlid", "pkt_life", "Scope")
DELIBERATE = {"MCMR": GROUP, "--smkey 1 MCMR": GROUP, "-g": GROUP, "--smkey 1 PKTR": ("Block",)}


def test_saquery_gets_the_same_tables_as_from_opensm(boot):
    answers = {}
    for manager in ("fabctl", "opensm"):
        done = boot(manager, "tables.sh")
        assert done.returncode == 0, done.stdout + done.stderr
        parts = re.split(r"^@@ (.*)\n", done.stdout, flags=re.MULTILINE)
        answers[manager] = dict(zip(parts[1::2], parts[2::2]))

    assert len(saquery.records(answers["fabctl"]["PR"])) == 4
    assert not (found := saquery.differences(answers["fabctl"], answers["opensm"], DELIBERATE)), "\n".join(found)
