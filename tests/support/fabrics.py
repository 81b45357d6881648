"""Small topologies in ibnetdiscover's format, for ibsim and for --sim. The first host is where fabctl runs."""
import itertools


class Topology:
    def __init__(self):
        self.guids, self.sizes, self.links, self.switches, self.hosts = {}, {}, {}, [], []
        self.switch_id = 0xcf08

    def add(self, name, ports, kind, base):
        self.guids[name] = base + 0x10 * (len(kind) + 1)
        self.sizes[name] = ports
        self.links[name] = {}
        kind.append(name)
        return name

    def switch(self, name, ports=36, hosts=0):
        self.add(name, ports, self.switches, 0x0002c90200000000)
        for _ in range(hosts):
            self.cable(name, self.host(f"node{len(self.hosts) + 1:02d} mlx5_0"))
        return name

    def host(self, name, ports=1):
        return self.add(name, ports, self.hosts, 0x0002c90300000000)

    def cable(self, a, b):
        """Joins the lowest free port of each."""
        def free(name, taken=()):
            return next(port for port in itertools.count(1) if port not in self.links[name] and port not in taken)
        here = free(a)
        there = free(b, [here] if a == b else [])
        self.links[a][here], self.links[b][there] = (b, there), (a, here)

    def cut(self, switch, port):
        peer, there = self.links[switch].pop(port)
        del self.links[peer][there]

    def port_guid(self, host, port=1):
        return self.guids[host] + port

    def id(self, name):
        """As ibsim's console and SIM_HOST know the node."""
        return f"{'S' if name in self.switches else 'H'}-{self.guids[name]:016x}"

    def record(self, name):
        guid, is_switch = self.guids[name], name in self.switches
        lines = ["vendid=0x2c9", f"devid={self.switch_id if is_switch else 0x1017:#x}", f"sysimgguid={guid:#x}"]
        if is_switch:
            lines += [f"switchguid={guid:#x}({guid:x})",
                      f'Switch\t{self.sizes[name]} "{self.id(name)}"\t\t# "{name}" enhanced port 0 lid 0 lmc 0']
        else:
            lines += [f"caguid={guid:#x}", f'Ca\t{self.sizes[name]} "{self.id(name)}"\t\t# "{name}"']
        for port, (peer, there) in sorted(self.links[name].items()):
            own = "" if is_switch else f"({self.port_guid(name, port):x}) "
            far = "" if peer in self.switches else f"({self.port_guid(peer, there):x}) "
            lid = "" if is_switch else "lid 0 lmc 0 "
            lines.append(f'[{port}]{own}\t"{self.id(peer)}"[{there}]{far}\t\t# {lid}"{peer}" lid 0 4xEDR')
        return "\n".join(lines) + "\n"

    def text(self):
        return "\n".join(map(self.record, self.hosts[:1] + self.switches + self.hosts[1:]))


def fat_tree(leaves=4, spines=2, hosts=4):
    """leaf01..., spine01..., "node01 mlx5_0"... Each leaf has its hosts first, then one cable to each spine."""
    fabric = Topology()
    low = [fabric.switch(f"leaf{i + 1:02d}", hosts=hosts) for i in range(leaves)]
    top = [fabric.switch(f"spine{i + 1:02d}") for i in range(spines)]
    for leaf, spine in itertools.product(low, top):
        fabric.cable(leaf, spine)
    return fabric


def three_level_tree(pods, radix=32):
    """Pods of radix x radix hosts, with no oversubscription. Spine n of every pod is cabled to core group n."""
    fabric = Topology()
    per_group = max(1, pods // 2)
    cores = [[fabric.switch(f"core{g + 1:02d}-{i + 1:02d}", 2 * radix) for i in range(per_group)] for g in range(radix)]
    for pod in range(1, pods + 1):
        leaves = [fabric.switch(f"leaf{pod:02d}-{i + 1:02d}", 2 * radix, radix) for i in range(radix)]
        spines = [fabric.switch(f"spine{pod:02d}-{i + 1:02d}", 2 * radix) for i in range(radix)]
        for leaf, spine in itertools.product(leaves, spines):
            fabric.cable(leaf, spine)
        for spine, group in zip(spines, cores):
            for uplink in range(radix):
                fabric.cable(spine, group[uplink % per_group])
    return fabric


def torus(x=4, y=4, hosts=1):
    fabric = Topology()
    grid = {place: fabric.switch("sw%d-%d" % place, 12, hosts) for place in itertools.product(range(x), range(y))}
    for (i, j), name in grid.items():
        fabric.cable(name, grid[(i + 1) % x, j])
        fabric.cable(name, grid[i, (j + 1) % y])
    return fabric
