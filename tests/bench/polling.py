"""How much polling the counters slows a reroute, on ibsim.

    FABCTL=build/bench/fabctl python3 tests/bench/polling.py PODS

A pod is 1,024 hosts. One daemon takes turns with no polls, and with one poll straight after another, so that cables
fail in every phase of a poll. A time runs from a cable's failure to the last Set, seen from outside the daemon. It
exits 1 unless the median with polls is less than a tenth longer.
"""
import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.fabrics import three_level_tree  # noqa: E402
from support.ibsim import Ibsim  # noqa: E402
from support.listening import Listening  # noqa: E402
from support.runner import FABCTL, wait_until  # noqa: E402

# Short turns in this order give both sides the same share of any drift in the machine's speed.
TURNS = (True, False, False, True) * 4
CABLES_PER_TURN = 6
IN_SYNC = 'fabctl_sync{state="in-sync"}'


def declare(fabric: Ibsim, polls: bool) -> None:
    fabric.write("fabric.yaml", "version: 1\nrouting: {rebalance: manual}\n"
                                f"health: {{interval: {'1ms' if polls else '0s'}}}\n")


def time_reroute(fabric: Ibsim, daemon: Listening, cable: str) -> float:
    passes = daemon.metrics()["fabctl_reconciles_total"]
    # The daemon ends what followed the last reroute, and a poll that gave way goes on.
    time.sleep(random.uniform(0.15, 0.45))
    began = time.monotonic()
    fabric.sim.stdin.write(f"Unlink {cable}\n")
    fabric.sim.stdin.flush()
    # Asking the daemon sooner would take a core from it.
    time.sleep(0.2)
    wait_until(lambda: (now := daemon.metrics())["fabctl_reconciles_total"] > passes and now[IN_SYNC], "the reroute")
    return float(fabric.counts().last_set - began)


def measure(fabric: Ibsim, cables: Iterator[str]) -> dict[bool, list[float]]:
    seconds: dict[bool, list[float]] = {False: [], True: []}
    declare(fabric, False)
    process = fabric.start(FABCTL, "run", "-f", "fabric.yaml", "--listen", 0, **fabric.counting())
    daemon = Listening(process, fabric.dir / "daemon.log")
    wait_until(lambda: daemon.metrics()[IN_SYNC], "the fabric to come up", timeout=300)
    for polls in TURNS:
        declare(fabric, polls)
        fabric.run("reload", LD_PRELOAD="")
        # The metric is there from the end of the first poll to the end of the last.
        wait_until(lambda: ("fabctl_health_ports_read" in daemon.metrics()) == polls, "the change of turn")
        seconds[polls] += [time_reroute(fabric, daemon, next(cables)) for _ in range(CABLES_PER_TURN)]
    metrics = daemon.metrics()
    print(f"{metrics['fabctl_health_polls_total']:.0f} polls of {metrics['fabctl_health_ports_read']:,.0f} ports; "
          f"the last took {metrics['fabctl_health_last_poll_duration_seconds']:.1f} s")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pods", type=int, choices=(4, 8, 16))
    topology = three_level_tree(parser.parse_args().pods)
    random.seed(1)
    # One uplink each of leaves other than the manager's.
    leaves = [name for name in topology.switches if name.startswith("leaf")][1:]
    random.shuffle(leaves)
    cables = (f'"{topology.id(leaf)}"[{33 + index % 32}]' for index, leaf in enumerate(leaves))
    with tempfile.TemporaryDirectory() as directory:
        fabric = Ibsim(directory, topology.text())
        del fabric.env["G_SLICE"]
        try:
            seconds = measure(fabric, cables)
        finally:
            fabric.close()
    for polls, times in seconds.items():
        low, median, high = (1000 * each for each in statistics.quantiles(times))
        print(f"{'with' if polls else 'without':7} polls: median {median:.1f} ms, quartiles {low:.1f} and {high:.1f}, "
              f"of {len(times)} reroutes")
    ratio = statistics.median(seconds[True]) / statistics.median(seconds[False])
    print(f"ratio {ratio:.3f}")
    return 0 if ratio < 1.1 else 1


if __name__ == "__main__":
    sys.exit(main())
