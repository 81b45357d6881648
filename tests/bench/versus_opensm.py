"""Takes OpenSM and then fabctl through the same events on ibsim, and prints the times and their ratios.

    FABCTL=build/bench/fabctl python3 tests/bench/versus_opensm.py PODS

A pod is 1,024 hosts. A time runs from the event to the manager's last Set, both seen from outside it. After each
event `fabctl audit` checks that the installed routes join all hosts without a credit loop. The column "ibsim"
is the processor time that the simulator spent, on its one thread, for the SMPs counted.
"""
import argparse
import os
import re
import signal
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


class OpenSM:
    name = "OpenSM"
    command = ["opensm", "-R", "ftree", "-s", 0, "--maxsmps", 32, "-f", "opensm.log", "-P", "partitions.conf"]

    @staticmethod
    def declare(fabric, tenant):
        members = ",".join(f"{guid:#x}=full" for guid in tenant)
        fabric.write("partitions.conf", f"Default=0x7fff,ipoib:ALL=full;\ntenant=0x10:{members};\n")


class Fabctl:
    name = "fabctl"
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
    audit = fabric.json("audit", "-f", fabric.write("any.yaml", "version: 1\n"), "--state-dir", "audit", status=None)
    faults = {finding["kind"] for finding in audit["findings"] if finding["severity"] == "error"}
    return {"seconds": max(counts.last_set - began, 0), "gets": counts.gets, "sets": sum(counts.sets_by_attribute),
            "ibsim": sim_seconds, "MB": int(peak[1]) // 1024, "sound": not faults & UNSOUND}


def run_events(manager, topology, fabric):
    guids = [topology.port_guid(host) for host in topology.hosts]
    leaf = topology.links[topology.hosts[len(guids) // 3]][1][0]
    host_cable, uplink = (f'"{topology.id(leaf)}"[{port}]' for port in (1, topology.sizes[leaf]))

    def start():
        fabric.start(*manager.command, **fabric.counting())

    def add_member():
        manager.declare(fabric, guids[:9])
        fabric.processes[-1].send_signal(signal.SIGHUP)

    manager.declare(fabric, guids[:8])
    yield "cold", measure(fabric, start)
    for event, line in (("link down", f"Unlink {uplink}"), ("link up", f"ReLink {uplink}"),
                        ("host down", f"Unlink {host_cable}"), ("host up", f"ReLink {host_cable}")):
        yield event, measure(fabric, lambda: fabric.console(line))
    yield "partition", measure(fabric, add_member)
    fabric.processes[-1].terminate()
    fabric.processes[-1].wait()
    yield "restart", measure(fabric, start)


def contest(manager, topology):
    with tempfile.TemporaryDirectory() as directory:
        fabric = Ibsim(directory, topology.text())
        del fabric.env["G_SLICE"]
        try:
            return dict(run_events(manager, topology, fabric))
        finally:
            fabric.close()


def cells(row):
    return (f"{row['seconds']:9.3f} {row['gets']:9,} {row['sets']:9,} {row['ibsim']:6.2f} {row['MB']:5} "
            f"{'yes' if row['sound'] else 'NO':>5}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pods", type=int, choices=(2, 4, 8, 16))
    topology = three_level_tree(parser.parse_args().pods)
    theirs, ours = (contest(manager, topology) for manager in (OpenSM, Fabctl))
    heading = f"{'seconds':>9} {'Gets':>9} {'Sets':>9} {'ibsim':>6} {'MB':>5} {'sound':>5}"
    print(f"{len(topology.hosts):,} hosts, {len(topology.switches):,} switches")
    print(f"{'':10} | {OpenSM.name:^48} | {Fabctl.name:^48} |\n{'':10} | {heading} | {heading} | times faster")
    for event, row in ours.items():
        ratio = f"{theirs[event]['seconds'] / row['seconds']:.1f}" if row["sets"] else "no Set"
        print(f"{event:10} | {cells(theirs[event])} | {cells(row)} | {ratio:>12}")
    return 0 if all(row["sound"] for row in ours.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
