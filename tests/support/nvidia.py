"""NVIDIA's attributes as bytes, laid out apart from fabctl's own tables, and snapshots of devices that hold them."""
import gzip
import re
import struct
import zlib

from support.fabrics import fat_tree

# The items of a snapshot, with their sizes.
(FIRMWARE, FIRMWARE_BY_LID, ADAPTIVE, EXTENDED_PORT, VIRTUALIZATION, VPORT_STATES, VPORT_INFO, VNODE_INFO,
 VNODE_DESCRIPTION, VPORT_PKEYS, TEMPERATURE, MODULE, ERROR_RATES, _, FEC_MODE, FEC_COUNTERS) = range(16)
SIZES = {TEMPERATURE: 32, MODULE: 120, ERROR_RATES: 116, FEC_COUNTERS: 152}
ACTIVE_CABLE, OPTICAL, PASSIVE = 1, 2, 3
QSFP28, OSFP = 0, 8


class Site:
    """A fat tree that has been brought up. save() writes it as fabric.snap, with what its devices have been given."""

    def __init__(self, runner, spec="", topology=None, rate="4xNDR"):
        self.runner, self.topology, self.answers = runner, topology or fat_tree(2, 2, 2), b""
        runner.write("fabric.yaml", "version: 1\n" + spec)
        runner.write("fabric.net", self.topology.text().replace("4xEDR", rate))
        runner.run("apply", "--sim", "fabric.net", "--sim-save", "up.snap", "--auto-approve")

    def save(self, foreign=False, forget=False):
        """A `foreign` one has no memory, as after another manager. With `forget`, devices have only what was given."""
        plain = gzip.decompress((self.runner.dir / "up.snap").read_bytes())
        start = next(found.start() for found in re.finditer(b"\x1f\x8b\x08", plain) if is_memory(plain[found.start():]))
        end = start + struct.unpack_from(">I", plain, start - 4)[0]
        head = plain[:start - 4] + bytes(4) if foreign else plain[:end]
        answers = (bytes(4) if forget else plain[end:-8]) + self.answers
        self.runner.write("fabric.snap", gzip.compress(head + answers + bytes(8)))

    def give(self, node, port, item, *parts, index=0):
        """Each part is an offset, a format and values."""
        data = bytearray(SIZES.get(item, 64))
        for offset, layout, *values in parts:
            struct.pack_into(">" + layout, data, offset, *values)
        self.answers += struct.pack(">QBBI", self.topology.guids[node], port, item, index) + data

    def firmware(self, node, version, psid, item=FIRMWARE):
        self.give(node, 0, item, (16, "16s", psid), (36, "3I", *map(int, version.split("."))))

    def adaptive_routing(self, switch, on):
        self.give(switch, 0, ADAPTIVE, (3, "B", 0x0e | on))

    def temperature(self, node, celsius):
        self.give(node, 0, TEMPERATURE, (6, "h", int(celsius * 8)))

    def module(self, node, port, serial, vendor=b"NVIDIA", part=b"MFA7U10-H003", kind=ACTIVE_CABLE, length=3,
               identifier=QSFP28, celsius=45.5, microwatts=(1100, 950, 1020, 0)):
        self.give(node, port, MODULE, (0, "2I", port << 16 | 1 << 14, 1 << 29 | 3),
                  (8 + 4, "3B", kind << 4, length, identifier), (8 + 0x14, "16s16s", vendor.ljust(16), part.ljust(16)),
                  (8 + 0x3c, "16s", serial.ljust(16)), (8 + 0x4c, "h", int(celsius * 256)),
                  (8 + 0x50, "4H", *microwatts), (8 + 0x60, "4H", *[1200] * 4))

    def cable(self, node, port, serial, **facts):
        self.module(node, port, serial, **facts)
        self.module(*self.topology.links[node][port], serial, **facts)

    def error_rates(self, node, port, raw, effective=(15, 255), symbol=(15, 255)):
        """Each is a coefficient and a negative power of ten."""
        words = [magnitude << 8 | coefficient for coefficient, magnitude in (raw, effective, symbol)]
        self.give(node, port, ERROR_RATES, (0, "I", port << 16 | 1 << 14 | 0x16), (8 + 0x60, "3I", *words))

    def fec(self, node, port, corrected_blocks, uncorrectable, symbols, mode=4):
        self.give(node, port, FEC_MODE, (0, "IH", 1, mode))
        self.give(node, port, FEC_COUNTERS, (1, "B", port), (140, "3I", corrected_blocks, uncorrectable, symbols))

    def virtual_ports(self, host, pkeys_by_index):
        states = bytearray(128)
        self.give(host, 1, VIRTUALIZATION, (0, "2HB", 256, max(pkeys_by_index, default=0), 0x80))
        for index, pkeys in {0: [0xffff], **pkeys_by_index}.items():
            states[index // 2] |= 4 if index % 2 else 0x40
            self.give(host, 1, VPORT_INFO, (12, "Q", self.topology.port_guid(host) + (index << 48)), index=index)
            self.give(host, 1, VNODE_INFO, (0, "H", 64), index=index)
            self.give(host, 1, VNODE_DESCRIPTION, (0, "64s", b"=guest\x1b[2J"), index=index)
            for block, keys in enumerate((pkeys[:1], pkeys[1:])):
                self.give(host, 1, VPORT_PKEYS, (0, f"{len(keys)}H", *keys), index=index << 16 | block)
        for block in range(2):
            self.give(host, 1, VPORT_STATES, (0, "64s", bytes(states[64 * block:64 * block + 64])), index=block)


def is_memory(data):
    try:
        return zlib.decompressobj(31).decompress(data, 14) == b"fabctl memory "
    except zlib.error:
        return False


def messages_of(report, kind):
    return [finding["message"] for finding in report["findings"] if finding["kind"] == kind]
