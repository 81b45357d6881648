"""The machines on which the manual's shell blocks run: yours, and the managers' hosts on ibsim."""
import re
import shlex

from support.daemons import Daemon
from support.repositories import Repository
from support.runner import FABCTL, ROOT
from support.transcripts import with_statuses


class Hosts:
    """A host's /etc and /var are in a directory of its name, and the adapter mlx5_1 is on the second fabric.

    `nodes` maps each host to its node in ibsim. All share one home, whose clone of the repository is `fabric`.
    """

    def __init__(self, home, fabrics, nodes):
        self.home, self.fabrics, self.nodes, self.daemons = home, fabrics, nodes, {}
        self.repository = Repository(home.dir / "server")
        for host in nodes:
            (home.dir / host / "etc/default").mkdir(parents=True)
        key = (self.repository.home / "ada.pub").read_text()
        home.write(".ssh/id_ed25519.pub", key)
        home.write(".ssh/id_ed25519", (self.repository.home / "ada").read_text()).chmod(0o600)
        home.write(".ssh/known_hosts", f"git.example.org {key}")
        home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n")
        (home.dir / "bin").mkdir()
        (home.dir / "bin/fabctl").symlink_to(FABCTL)

    def place(self, text, host):
        """The fabric that the text speaks of, and the text with this test's paths and devices."""
        fabric = self.fabrics["mlx5_1" in text]
        text = re.sub(r"(?:(mgmt\d):|(?<![\w.]))/(etc|var)/",
                      lambda at: f"{self.home.dir}/{at[1] or host}/{at[2]}/", text)
        for shown, real in [("/usr/share/fabctl", ROOT), ("ssh mgmt1 ", ""), ("mlx5_1", "ibsim0"),
                            ("git@git.example.org:fabric.git && cd", f"{self.repository.url} fabric && cd"),
                            ("git@git.example.org:fabric.git", self.repository.url),
                            ("ssh-keygen -F", "ssh-keygen -f ~/.ssh/known_hosts -F")]:
            text = text.replace(shown, str(real))
        return fabric, text

    def shell(self, script, host):
        """Returns what it printed."""
        fabric, script = self.place(script, host)
        script = with_statuses(script)
        return fabric.tool("bash", "-eo", "pipefail", "-c", f"exec 2>&1; cd; [ ! -d fabric ] || cd fabric\n{script}",
                           stdin="yes\n", HOME=str(self.home.dir), EDITOR="editor", SIM_HOST=self.nodes[host],
                           PATH=f"{self.home.dir}/bin:{fabric.env['PATH']}", SSH_AUTH_SOCK="", GIT_CONFIG_NOSYSTEM="1",
                           FABCTL_STATE_DIR=f"{self.home.dir}/{host}/var/lib/fabctl").stdout

    def start_unit(self, name, host):
        """As systemd would, but for the sandbox."""
        unit = (ROOT / "contrib/systemd" / (re.sub("@.*", "@", name) + ".service")).read_text()
        _, unit = self.place(unit.replace("%i", name.partition("@")[2]), host)
        settings = open(re.search(r"^EnvironmentFile=-?(.*)", unit, re.M)[1]).read().replace("\\\n", "")
        options = dict(line.split("=", 1) for line in settings.splitlines())["FABCTL_OPTIONS"]
        words = shlex.split(re.search(r"^ExecStart=fabctl run (.*)", unit, re.M)[1].replace("$FABCTL_OPTIONS", options))
        fabric = self.fabrics["ibsim0" in options]
        daemon = self.daemons[host, name] = Daemon(fabric, f"{host}-{name}", *words, SIM_HOST=self.nodes[host])
        daemon.state = words[words.index("--state-dir") + 1]
        daemon.wait(lambda status: status["role"] != "discovering" and status["sync"] != "converging")

    def systemctl(self, action, name, host):
        if action in ("stop", "restart", "disable --now"):
            self.daemons[host, name].stop()
        if action not in ("stop", "disable --now"):
            assert action in ("start", "restart", "enable --now")
            self.start_unit(name, host)

    def follow(self, block):
        """Runs it on each host that its first line names, and returns what it printed."""
        printed = ""
        for host in re.findall(r"mgmt\d", block.splitlines()[0]) or ["mgmt1"]:
            for part in re.split(r"^(systemctl .*)", block, flags=re.M):
                if part.startswith("systemctl "):
                    self.systemctl(*part.removeprefix("systemctl ").rsplit(" ", 1), host)
                else:
                    printed += self.shell(part, host)
        return printed

    def close(self):
        for daemon in self.daemons.values():
            daemon.kill()
