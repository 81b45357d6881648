"""Adds up the results that contrib/check leaves in a directory, and fails if any did."""
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count_step(mark: Path) -> Counter[str]:
    """A step counts by its test cases. One that has none, or fails without naming one, counts once."""
    report = mark.with_suffix(".xml")
    counts = Counter(map(outcome, ElementTree.parse(report).iter("testcase"))) if report.exists() else Counter()
    verdict = mark.suffix[1:]
    counts[verdict] = max(counts[verdict], 1)
    return counts


def main() -> int:
    marks = [path for path in Path(sys.argv[1]).iterdir() if path.suffix in (".passed", ".failed")]
    total = sum(map(count_step, marks), Counter())
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
