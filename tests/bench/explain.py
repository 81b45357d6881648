"""Times `fabctl explain` for 512 adapters over a week of history, beside one ibnetdiscover, on ibsim.

    FABCTL=build/bench/fabctl python3 tests/bench/explain.py PODS

A pod is 1,024 hosts. The history has an hourly sample of every port, 5,000 lost links and 500 reroutes. explain gets
the median of its runs while the daemon polls, and ibnetdiscover the best of its own after the daemon has stopped.
"""
import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.daemons import Daemon  # noqa: E402
from support.fabrics import three_level_tree  # noqa: E402
from support.ibsim import Ibsim  # noqa: E402
from support.runner import FABCTL, wait_until  # noqa: E402

ADAPTERS, RUNS = 512, 3


def seconds(call):
    times = []
    for _ in range(RUNS):
        began = time.monotonic()
        call()
        times.append(time.monotonic() - began)
    return times


def plant_week(fabric, topology, state):
    state.mkdir(mode=0o700)
    ports = "".join(f"{topology.guids[node]:x} {port}\n" for node, links in topology.links.items() for port in links)
    fabric.tool(Path(FABCTL).parent / "tests/bench/bench-week", state, stdin=ports, LD_PRELOAD="")


def time_explain(daemon, numbers):
    """Returns the links crossed, and the median time as text and as JSON."""
    words = "explain", f"node[{','.join(f'{number:02d}' for number in sorted(numbers))}]", "--since", "7d"
    summary = daemon.json(*words, status=None)["summary"]
    assert summary["adapters"] == ADAPTERS and summary["complete"] and summary["history_begins"] <= summary["since"]
    return summary["links"], *(statistics.median(seconds(lambda: daemon.run(*words, "--format", form, status=None)))
                               for form in ("text", "json"))


def measure(fabric, topology):
    plant_week(fabric, topology, fabric.dir / "bench-state")
    daemon = Daemon(fabric, "bench", "-f", fabric.write("fabric.yaml", "version: 1\n"), "--listen", 0)
    try:
        wait_until(lambda: daemon.status().get("sync") == "in-sync" and daemon.metrics()["fabctl_health_polls_total"],
                   "the first poll", timeout=600)
        numbers = range(1, len(topology.hosts) + 1)
        rows = {"side by side": time_explain(daemon, numbers[-ADAPTERS:]),
                "scattered": time_explain(daemon, random.Random(1).sample(numbers, ADAPTERS))}
        daemon.stop()
    finally:
        daemon.kill()
    return rows, min(seconds(lambda: fabric.tool("ibnetdiscover")))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pods", type=int, choices=(2, 4, 8, 16))
    topology = three_level_tree(parser.parse_args().pods)
    with tempfile.TemporaryDirectory() as directory:
        fabric = Ibsim(directory, topology.text())
        del fabric.env["G_SLICE"]
        try:
            rows, stock = measure(fabric, topology)
        finally:
            fabric.close()
    print(f"{len(topology.hosts):,} hosts; ibnetdiscover takes {stock:.2f} s")
    for placing, (links, text, json) in rows.items():
        print(f"{ADAPTERS} adapters {placing:12} {links:7,} links: text {text:.2f} s, ratio {text / stock:.2f}; "
              f"JSON {json:.2f} s, ratio {json / stock:.2f}")
    return 0 if all(max(times) < stock for _, *times in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
