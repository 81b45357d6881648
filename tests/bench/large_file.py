"""Times `validate` and `plan` on files that list every cable and 1,000 tenants, in all and for each line.

    FABCTL=build/bench/fabctl python3 tests/bench/large_file.py PODS...

A pod is 1,024 hosts. The plan is for the cold fabric that the file declares.
"""
import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.fabrics import three_level_tree  # noqa: E402
from support.runner import FABCTL  # noqa: E402

TENANTS = 1000


def lines_for(topology):
    yield from ("version: 1", "topology:", "  switches:")
    yield from (f"    - {{name: {name}}}" for name in topology.switches)
    yield "  hosts:"
    yield from (f"    - {{name: {name}}}" for name in topology.hosts)
    yield "  links:"
    for name in topology.switches:
        for port, (peer, there) in topology.links[name].items():
            if topology.guids[name] < topology.guids[peer]:
                yield f'    - {{from: "{name}:{port}", to: "{peer}:{there}"}}'
    yield "partitions:"
    for tenant in range(TENANTS):
        yield from (f"  - name: tenant{tenant}", f"    pkey: {tenant + 1:#x}", "    full:")
        yield from (f"      - {host}" for host in topology.hosts[tenant::TENANTS])


def cost(*arguments):
    """Seconds of processor time, and peak bytes."""
    with subprocess.Popen([FABCTL, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pods", type=int, nargs="+", choices=(2, 4, 8, 16, 32))
    for pods in parser.parse_args().pods:
        lines = list(lines_for(three_level_tree(pods)))
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            print(*lines, sep="\n", file=file, flush=True)
            for command in ["validate"], ["plan", "--sim", "declared"]:
                seconds, peak = cost(*command, "-f", file.name)
                print(f"{pods * 1024:6,} hosts {len(lines):8,} lines  {command[0]:8} {seconds:6.2f} s {peak >> 20:5} MB"
                      f" {seconds / len(lines) * 1e6:6.1f} us/line {peak / len(lines):6.0f} B/line")


if __name__ == "__main__":
    main()
