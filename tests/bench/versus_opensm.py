"""Takes OpenSM and then fabctl through the same events on ibsim, and prints the times and their ratios.

    FABCTL=build/bench/fabctl python3 tests/bench/versus_opensm.py PODS [--events cold,link-down,partition]

A pod is 1,024 hosts. A time runs from the event to the manager's last Set, both seen from outside it. After each
event `fabctl audit` checks that the installed routes join all hosts without a credit loop. The column "ibsim"
is the processor time that the simulator spent, on its one thread, for the SMPs counted. fabctl's "partition" is
the median of five members, one by one. With 16 pods it judges the targets too, and exits with 1 if it misses one.
"""
import argparse
import os
import re
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.fabrics import three_level_tree  # noqa: E402
from support.ibsim import Ibsim  # noqa: E402
from support.runner import FABCTL  # noqa: E402

QUIET_SECONDS = 1.5
BUSY_TICKS = 8
UNSOUND = {"route-unreachable", "credit-loop"}
EVENTS = ("cold", "link-down", "link-up", "host-down", "host-up", "partition", "restart")
TARGET_PODS, SMALLER_PODS = 16, 4
TIMES_FASTER = {"cold": 4, "link-down": 1000, "partition": 3000}
TIMES_LESS_MEMORY, MOST_GROWTH = 5, 2


class OpenSM:
    name, members_added = "OpenSM", 1
    command = ["opensm", "-R", "ftree", "-s", 0, "--maxsmps", 32, "-f", "opensm.log", "-P", "partitions.conf"]

    @staticmethod
    def declare(fabric, tenant):
        members = ",".join(f"{guid:#x}=full" for guid in tenant)
        fabric.write("partitions.conf", f"Default=0x7fff,ipoib:ALL=full;\ntenant=0x10:{members};\n")


class Fabctl:
    name, members_added = "fabctl", 5
    command = [FABCTL, "run", "-f", "fabric.yaml"]

    @staticmethod
    def declare(fabric, tenant):
        members = ", ".join(f"{guid:#018x}" for guid in tenant)
        fabric.write("fabric.yaml", "version: 1\npartitions:\n  - {name: default, ipoib: true, full: [all]}\n"
                                    f"  - {{name: tenant, pkey: 0x10, full: [{members}]}}\n")


def ticks_of(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return int(fields[11]) + int(fields[12])


def wait_for_quiet(fabric, process):
    """Neither manager says in a way the other shares that it is done, so wait until it neither writes nor computes."""
    def activity():
        return fabric.counts().last_set, ticks_of(process)

    while True:
        assert process.poll() is None, fabric.log("daemon.log")[-2000:]
        last_set, ticks = activity()
        time.sleep(QUIET_SECONDS)
        if activity()[0] == last_set and activity()[1] - ticks < BUSY_TICKS:
            return


def measure(fabric, trigger):
    fabric.take_sets()
    sim_ticks = ticks_of(fabric.sim)
    began = time.monotonic()
    trigger()
    manager = fabric.processes[-1]
    wait_for_quiet(fabric, manager)
    counts = fabric.counts()
    sim_seconds = (ticks_of(fabric.sim) - sim_ticks) / os.sysconf("SC_CLK_TCK")
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{manager.pid}/status").read_text())
    return {"seconds": max(counts.last_set - began, 0), "gets": counts.gets, "sets": sum(counts.sets_by_attribute),
            "ibsim": sim_seconds, "MB": int(peak[1]) // 1024}


def is_sound(fabric):
    audit = fabric.json("audit", "-f", fabric.write("any.yaml", "version: 1\n"), "--state-dir", "audit", status=None)
    return not UNSOUND & {finding["kind"] for finding in audit["findings"] if finding["severity"] == "error"}


def run_events(manager, topology, fabric, events):
    guids = [topology.port_guid(host) for host in topology.hosts]
    leaf = topology.links[topology.hosts[len(guids) // 3]][1][0]
    host_cable, uplink = (f'"{topology.id(leaf)}"[{port}]' for port in (1, topology.sizes[leaf]))

    def start():
        fabric.start(*manager.command, **fabric.counting())

    def add_member(count):
        manager.declare(fabric, guids[:count])
        return measure(fabric, lambda: fabric.processes[-1].send_signal(signal.SIGHUP))

    manager.declare(fabric, guids[:8])
    yield "cold", measure(fabric, start)
    for event, line in (("link-down", f"Unlink {uplink}"), ("link-up", f"ReLink {uplink}"),
                        ("host-down", f"Unlink {host_cable}"), ("host-up", f"ReLink {host_cable}")):
        if event in events:
            yield event, measure(fabric, lambda: fabric.console(line))
    if "partition" in events:
        rows = [add_member(9 + added) for added in range(manager.members_added)]
        yield "partition", {**rows[-1], "seconds": statistics.median(row["seconds"] for row in rows)}
    if "restart" in events:
        fabric.processes[-1].terminate()
        fabric.processes[-1].wait()
        yield "restart", measure(fabric, start)


def contest(manager, topology, events):
    with tempfile.TemporaryDirectory() as directory:
        fabric = Ibsim(directory, topology.text())
        del fabric.env["G_SLICE"]
        try:
            return {event: {**row, "sound": is_sound(fabric)}
                    for event, row in run_events(manager, topology, fabric, events)}
        finally:
            fabric.close()


def cells(row):
    return (f"{row['seconds']:9.4f} {row['gets']:9,} {row['sets']:9,} {row['ibsim']:6.2f} {row['MB']:5} "
            f"{'yes' if row['sound'] else 'NO':>5}")


def list_targets(theirs, ours):
    """Each as its name, the ratio measured, what is asked, and whether that is met."""
    for event, least in TIMES_FASTER.items():
        if event in ours:
            ratio = theirs[event]["seconds"] / ours[event]["seconds"] if ours[event]["sets"] else 0
            yield f"{event}, times faster", ratio, f"at least {least:,}", ratio >= least
    ratio = max(row["MB"] for row in theirs.values()) / max(row["MB"] for row in ours.values())
    yield "peak memory, times less", ratio, f"over {TIMES_LESS_MEMORY}", ratio > TIMES_LESS_MEMORY
    if "partition" in ours:
        smaller = contest(Fabctl, three_level_tree(SMALLER_PODS), ["partition"])["partition"]["seconds"]
        ratio = ours["partition"]["seconds"] / smaller
        yield (f"partition, times the {smaller * 1000:.1f} ms of {SMALLER_PODS} pods", ratio, f"at most {MOST_GROWTH}",
               ratio <= MOST_GROWTH)


def parse_events(text):
    events = text.split(",")
    for event in events:
        if event not in EVENTS:
            raise argparse.ArgumentTypeError(f"there is no event `{event}`; choose among {', '.join(EVENTS)}")
        if event.endswith("-up") and event.replace("-up", "-down") not in events:
            raise argparse.ArgumentTypeError(f"`{event}` needs `{event.replace('-up', '-down')}`")
    return events


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pods", type=int, choices=(2, 4, 8, 16))
    parser.add_argument("--events", type=parse_events, default=EVENTS,
                        help=f"those to run after the cold start; by default {','.join(EVENTS[1:])}")
    args = parser.parse_args()
    topology = three_level_tree(args.pods)
    theirs, ours = (contest(manager, topology, args.events) for manager in (OpenSM, Fabctl))
    heading = f"{'seconds':>9} {'Gets':>9} {'Sets':>9} {'ibsim':>6} {'MB':>5} {'sound':>5}"
    print(f"{len(topology.hosts):,} hosts, {len(topology.switches):,} switches")
    print(f"{'':10} | {OpenSM.name:^48} | {Fabctl.name:^48} |\n{'':10} | {heading} | {heading} | times faster")
    for event, row in ours.items():
        ratio = f"{theirs[event]['seconds'] / row['seconds']:.1f}" if row["sets"] else "no Set"
        print(f"{event:10} | {cells(theirs[event])} | {cells(row)} | {ratio:>12}")
    targets = list(list_targets(theirs, ours)) if args.pods == TARGET_PODS else []
    for name, ratio, asked, is_met in targets:
        print(f"{name:40} {ratio:9,.2f}  {asked:15} {'met' if is_met else 'MISSED'}")
    return 0 if all(row["sound"] for row in ours.values()) and all(target[-1] for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
