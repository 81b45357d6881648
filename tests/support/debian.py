"""A throwaway copy of this Debian machine, on which packages are built, installed and run as on a real one."""
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from support.runner import ROOT, Runner

# The mounts end with the namespace, and whatever is written lies in memory. With no /sys, no real adapter is seen.
MOUNT = """
mount -t tmpfs none "$PWD" && cd "$PWD" && mkdir upper work root
mount -t overlay none -o lowerdir=/,upperdir=upper,workdir=work root
mount --rbind /dev root/dev && mount -t proc none root/proc && mount -t tmpfs none root/run
for shared; do mkdir -p "root$shared" && mount --bind "$shared" "root$shared"; done
exec chroot root sh -c 'echo ready && exec cat'
"""
# Maintainer scripts take every unit for enabled and running, and what they ask of systemd is written down.
SYSTEMCTL = '#!/bin/sh\necho "$*" >>/run/systemctl.log\ncase "$*" in *is-enabled*) echo enabled ;; esac\n'


class Machine(Runner):
    """`shared` are directories that it shares with the real machine."""

    def __init__(self, directory, *shared):
        super().__init__(directory)
        self.keeper = subprocess.Popen(["unshare", "--mount", "sh", "-ec", MOUNT, "sh", *shared], cwd=self.dir,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.keeper.stdout.readline() == "ready\n", "this needs root, and a kernel with overlayfs"
        self.enter = ["nsenter", f"--target={self.keeper.pid}", "--mount", "--root", "--wd"]

    def write(self, path, content, mode=0o644):
        self.run("install", "-D", "-m", f"{mode:o}", "/dev/stdin", path, stdin=content)

    def read(self, path):
        return self.run("cat", path).stdout

    def run(self, *command, **options):
        return self.tool(*self.enter, *command, **options)

    def close(self):
        self.keeper.communicate()


def build_package(directory, revision):
    """Clones this repository by its URL, and builds that revision as docs/installing.md says."""
    git = Runner(directory)
    repository = git.tool("git", "-C", ROOT, "rev-parse", "--path-format=absolute", "--git-common-dir").stdout.strip()
    commit = git.tool("git", "-C", ROOT, "rev-parse", revision).stdout.strip()
    out = ROOT / "build/upgrade" / commit
    out.mkdir(parents=True, exist_ok=True)
    if not any(out.glob("*.deb")):
        cache = [git.tool("ccache", "-k", "cache_dir").stdout.strip()] if shutil.which("ccache") else []
        builder = Machine(directory, repository, out, *filter(lambda path: Path(path).exists(), cache))
        script = 'git clone "$1" /usr/src/fabctl && cd /usr/src/fabctl && git checkout -q "$2" && ' \
                 'contrib/debian/build && cp build/debian/fabctl_*.deb "$3"'
        try:
            subprocess.run([*builder.enter, "nice", "sh", "-c", script, "sh", f"file://{repository}", commit, out],
                           check=True)
        finally:
            builder.close()
    return next(out.glob("*.deb"))


class Server(Machine):
    """Runs fabctl.service as systemd would, by the installed unit's own lines, but outside the unit's sandbox."""

    def __init__(self, directory, *shared, **env):
        super().__init__(directory, *shared)
        self.run("sh", "-ec", "dpkg --purge fabctl; rm -rf /etc/fabctl /var/lib/fabctl /usr/sbin/policy-rc.d; "
                              "mkdir -p /run/systemd/system")
        self.write("/bin/systemctl", SYSTEMCTL, 0o755)
        self.fabric_env, self.process = env, None
        self.log_file = self.dir / "journal"

    def dpkg(self, *arguments):
        """Returns what the maintainer scripts have told systemd to do."""
        self.write("/run/systemctl.log", "")
        self.run("dpkg", *arguments)
        calls = [[word for word in line.split() if word[0] != "-"]
                 for line in self.read("/run/systemctl.log").splitlines()]
        return {" ".join(call) for call in calls if not call[0].startswith("is-")}

    def fabctl(self, *arguments, **options):
        return self.run("env", *map("=".join, self.fabric_env.items()), "/usr/bin/fabctl", *arguments, **options)

    def start(self):
        path = re.search(r"^/.*/fabctl\.service$", self.run("dpkg", "--listfiles", "fabctl").stdout, re.M)[0]
        unit = dict(re.findall(r"^(\w+)=(.*)", self.read(path), re.M))
        variables = dict(re.findall(r"^(\w+)=(.*)", self.read(unit["EnvironmentFile"].lstrip("-")), re.M))
        command = shlex.split(re.sub(r"\$(\w+)", lambda name: variables[name[1]], unit["ExecStart"]))
        self.run("install", "-d", "-m", unit["StateDirectoryMode"], f"/var/lib/{unit['StateDirectory']}")
        settings = [f"{name}={value}" for name, value in {**self.fabric_env, **variables}.items()]
        with open(self.log_file, "a") as log:
            self.process = subprocess.Popen([*self.enter, "env", "-i", *settings, *command], stdin=subprocess.DEVNULL,
                                            stdout=log, stderr=log, umask=int(unit["UMask"], 8))

    def journal(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.journal()[-4000:]

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        super().close()
