"""examples/multi-tenant on ibsim, with a master and a standby that follow a signed branch, as in docs/gitops.md."""
import re
import shutil

from support.fabrics import Topology
from support.hosts import Hosts
from support.repositories import has_taken
from support.runner import ROOT
from support.transcripts import edit

MANAGERS = "mgmt1", "mgmt2"
# Devices that are cabled to nothing yet, and what they call themselves.
SPARES = {"new node07": "node07 mlx5_0", "new stor1": "stor1 mlx5_0",
          "new spine2": "MF0;switch-a1b2c3:MQM8700/U1", "new leaf3": "MF0;switch-d4e5f6:MQM8700/U1"}
SET_UP = """
git clone git@git.example.org:fabric.git && cd fabric
git config gpg.format ssh && git config user.signingKey ~/.ssh/id_ed25519.pub && git config commit.gpgSign true
cp /usr/share/fabctl/contrib/git/pre-commit .git/hooks/
mkdir /etc/fabctl && umask 077
printf 'm_key = 0x5eed01 per-port\\nsm_key = 0x5eed02\\nsa_key = 0x5eed03\\n' > /etc/fabctl/keys
echo "ada@example.org $(cat ~/.ssh/id_ed25519.pub)" > /etc/fabctl/allowed_signers
echo 'clients: []' > /etc/fabctl/clients.yaml
cp -rp /etc/fabctl mgmt2:/etc/
"""
START = """# On mgmt1, and then on mgmt2
cat > /etc/default/fabctl <<'END'
FABCTL_OPTIONS=--git git@git.example.org:fabric.git --branch main -f fabric.yaml \\
    --allowed-signers /etc/fabctl/allowed_signers --key-file /etc/fabctl/keys \\
    --api 0 --api-clients /etc/fabctl/clients.yaml
END
systemctl enable --now fabctl
"""


def cables():
    """Both ends of each, as (node, port). leaf5, leaf6 and their hosts are a pod that the file does not have."""
    for leaf in range(6):
        for port in range(8):
            yield (f"leaf{leaf + 1}", port + 1), (f"node{8 * leaf + port + 1:02d} mlx5_0", 1)
            yield (f"leaf{leaf + 1}", port + 33), (f"spine{port // 4 + 1}", 4 * leaf + port % 4 + 1)
    for leaf, host in enumerate([*MANAGERS, "stor1", "stor2"]):
        yield (f"leaf{leaf + 1}", 20), (f"{host} mlx5_0", 1)


def is_pods_uplink(cable):
    return cable[0][0] in ("leaf5", "leaf6") and cable[0][1] > 32


def topology():
    net = Topology()
    net.host("mgmt1 mlx5_0")
    for name in sorted({node for cable in cables() for node, _ in cable} - {"mgmt1 mlx5_0"}) + list(SPARES):
        net.switch(name, 40) if re.search("leaf|spine", name) else net.host(name)
    for here, there in cables():
        if not is_pods_uplink((here, there)):
            net.links[here[0]][here[1]], net.links[there[0]][there[1]] = there, here
    return net


NET = topology()


class Site(Hosts):
    """The file also has mgmt2, a delegation, a short failover, and a GUID for stor1."""

    def __init__(self, home, ibsim):
        text = NET.text().replace("4xEDR", "4xSDR")  # as ibsim runs a cable that is plugged in later
        for spare, description in SPARES.items():
            text = text.replace(f'"{spare}"', f'"{description}"')
        self.fabric, self.clone = ibsim(text), home.dir / "fabric"
        super().__init__(home, [self.fabric], {host: NET.id(f"{host} mlx5_0") for host in MANAGERS})
        shutil.copytree(ROOT / "examples/multi-tenant", self.repository.dir, dirs_exist_ok=True)
        self.repository.write("ci/fabctl-ci", (ROOT / "contrib/ci/fabctl-ci").read_text()).chmod(0o755)
        for old, new in [
            ("speed: hdr", "speed: sdr"),
            ('name: "mgmt1 mlx5_0"', 'name: "mgmt[1-2] mlx5_0"'),
            ('"leaf1:20", to: "mgmt1 mlx5_0"', '"leaf[1-2]:20", to: "mgmt[1-2] mlx5_0"'),
            ('"stor[1-2] mlx5_0", role', f'"stor1 mlx5_0", guid: {NET.guids["stor1 mlx5_0"]:#018x}, role: storage}}\n'
                                         '    - {name: "stor2 mlx5_0", role'),
            ("\ngroups:", "\nsubnet: {manager: {failover: 1s}}\n"
                          'delegations: [{name: cloud, pkeys: 0x200-0x2ff, ports: ["node[31-32] mlx5_0"]}]\ngroups:')]:
            edit(self.repository.dir / "fabric.yaml", old, new)
        self.repository.publish(message="Describe the fabric")
        self.shell(SET_UP, "mgmt1")
        self.follow(START)
        self.settle()

    def manager(self, host="mgmt1"):
        return self.daemons[host, "fabctl"]

    def settle(self):
        """Waits until mgmt1 is master, the fabric is as the branch says, and mgmt2 stands by with the same log."""
        tip = self.repository.git("--git-dir", self.repository.url, "rev-parse", "main")
        self.manager("mgmt2").wait(role="standby")
        self.manager().wait(lambda status: [peer["log"] for peer in status["managers"]] == ["same"]
                            and has_taken(tip)(status), role="master", sync="in-sync")

    def plug(self, here, there):
        self.fabric.console(f'Link "{NET.id(here[0])}"[{here[1]}] "{NET.id(there[0])}"[{there[1]}]')

    def switch_off(self, node):
        self.fabric.console(f'Clear "{NET.id(node)}"')

    def switch_on(self, node, in_place_of=None):
        for port, there in NET.links[in_place_of or node].items():
            self.plug((node, port), there)

    def query(self, *command, node="mgmt1 mlx5_0", status=0):
        """What a stock tool prints on that node."""
        return self.fabric.tool(*command, SIM_HOST=NET.id(node), status=status).stdout

    def pkeys(self, node):
        return set(re.findall(r"0x[0-9a-f]{4}", self.query("smpquery", "-D", "pkeys", "0", node=node))) - {"0x0000"}

    def lids(self):
        """Of each adapter and switch that is there, by its name in NET."""
        text = self.query("ibnetdiscover")
        found = dict(re.findall(r'^\[\d+\]\s+"([HS]-\w+)".* lid (\d+) ', text, re.M))
        return {name: int(found[NET.id(name)]) for name in NET.guids if NET.id(name) in found}

    def tables(self):
        """The port by which each switch sends to each host's LID."""
        lids = self.lids()
        hosts = {lid for name, lid in lids.items() if name in NET.hosts}
        routes = {name: re.findall(r"^(0x\w{4}) (\d+)", self.query("ibroute", "-n", lid), re.M)
                  for name, lid in lids.items() if name in NET.switches}
        return {name: {int(lid, 16): int(port) for lid, port in entries if int(lid, 16) in hosts}
                for name, entries in routes.items()}

    def reaches(self, source, destination):
        """Whether both ports are Active, and the switches' tables lead from one to the other."""
        lids = self.lids()
        ports = [self.query("smpquery", "-D", "portinfo", "0", node=node) for node in (source, destination)]
        return all(re.search(r"LinkState:\.+Active", port) for port in ports) and \
            "To ca" in self.query("ibtracert", lids[source], lids[destination], status=None)
