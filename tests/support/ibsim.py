"""A private ibsim fabric. Programs run on it reach it through the real libibumad."""
import os
import struct
import subprocess
import uuid
from collections import namedtuple
from pathlib import Path

from support.runner import FABCTL, Runner, wait_until

# As count_smps.c keeps them. `last_set` is by time.monotonic().
COUNTS = struct.Struct("260Q")
Counts = namedtuple("Counts", "gets last_set sets_by_attribute")


class Ibsim(Runner):
    def __init__(self, directory, topology):
        super().__init__(directory)
        self.processes = []
        self.write("counts", bytes(COUNTS.size))
        name = f"fabctl-test-{uuid.uuid4().hex[:12]}"
        self.env["IBSIM_SOCKNAME"] = name
        self.env["PATH"] += os.pathsep + "/usr/sbin"
        self.sim = self.start("ibsim", "-s", "-N", 20000, "-S", 2000, "-P", 200000, "-L", 49152,
                              self.write("fabric.net", topology), log="ibsim.log", stdin=subprocess.PIPE)
        wait_until(lambda: f"@{name}:ctl" in Path("/proc/net/unix").read_text() or self.sim.poll() is not None, "ibsim")
        assert self.sim.poll() is None, self.log("ibsim.log")
        # The preloaded library reads past its buffers and leaks; neither is fabctl's doing.
        suppressions = self.write("asan.supp", "interceptor_via_lib:libumad2sim.so\n")
        self.env["ASAN_OPTIONS"] += f":verify_asan_link_order=0:suppressions={suppressions}"
        self.env["LSAN_OPTIONS"] = f"print_suppressions=0:suppressions={self.write('lsan.supp', 'leak:libumad2sim.so')}"
        self.env.update(LD_PRELOAD=str(next(Path("/usr/lib").glob("*/umad2sim/libumad2sim.so"))),
                        FABCTL_STATE_DIR=str(self.dir / "state"),
                        OSM_CACHE_DIR=str(self.dir), OSM_TMP_DIR=str(self.dir))

    def start(self, *command, log="daemon.log", stdin=subprocess.DEVNULL, **env):
        """Starts a program that is killed when the test ends. SIM_HOST picks its node."""
        with open(self.dir / log, "a") as output:
            self.processes.append(subprocess.Popen([str(word) for word in command], cwd=self.dir, text=True,
                                                   env={**self.env, **env}, stdin=stdin, stdout=output, stderr=output))
        return self.processes[-1]

    def start_opensm(self, *options, **env):
        """Returns once it has brought the subnet up."""
        (self.dir / "opensm.log").unlink(missing_ok=True)
        conf = self.write("opensm-base.conf", "force_log_flush TRUE\n")
        base = [] if "-F" in options else ["-F", conf]
        process = self.start("opensm", *base, "-d", 2, "-f", self.dir / "opensm.log", *options, log="opensm.out", **env)
        wait_until(lambda: "SUBNET UP" in self.log("opensm.log"), "OpenSM")
        return process

    def join_broadcast(self, topology):
        for host in topology.hosts:
            self.tool(Path(FABCTL).parent / "tests/join_broadcast", SIM_HOST=topology.id(host))

    def counting(self):
        """The environment in which a program's SMPs are counted, from outside it."""
        shim = Path(FABCTL).parent / "tests/libcount_smps.so"
        return {"LD_PRELOAD": f"{shim}:{self.env['LD_PRELOAD']}", "SMP_COUNTS": str(self.dir / "counts")}

    def counts(self):
        _, _, gets, last_set_ns, *sets = COUNTS.unpack((self.dir / "counts").read_bytes())
        return Counts(gets, last_set_ns / 1e9, sets)

    def take_sets(self):
        """The attribute IDs of the Sets counted since the last call, in ascending order. Counting starts anew."""
        sets = self.counts().sets_by_attribute
        with open(self.dir / "counts", "r+b") as file:
            file.write(bytes(COUNTS.size))
        return [attribute for attribute, count in enumerate(sets) for _ in range(count)]

    def kill_at(self, sm_info=0, set=0):
        """The program that is being counted dies in place of sending that SMInfo Get from now, or that Set."""
        with open(self.dir / "counts", "r+b") as file:
            file.write(struct.pack("2Q", sm_info, set))

    def log(self, name):
        path = self.dir / name
        return path.read_text(errors="replace") if path.exists() else ""

    def console(self, line):
        """Returns once ibsim has carried out the command."""
        marker = f"done-{uuid.uuid4().hex}"
        self.sim.stdin.write(f"{line}\n# {marker}\n")
        self.sim.stdin.flush()
        wait_until(lambda: marker in self.log("ibsim.log"), line)

    def close(self):
        for process in reversed(self.processes):
            process.kill()
            process.wait()
        self.sim.stdin.close()
