"""What Wireshark's dissector makes of a file that --pcap wrote."""
import json


class Packet(dict):
    """Each field without "infiniband.", and the list of its values."""

    def numbers(self, field):
        return [int(value, 0) for value in self.get(field, [])]

    def number(self, field):
        return self.numbers(field)[0]

    def is_a(self, method, attribute):
        return (self.number("mad.method"), self.number("mad.attributeid")) == (method, attribute)


def collect(pairs, into):
    for name, value in pairs:
        if isinstance(value, list):
            collect(value, into)
        if not isinstance(value, list) or name.startswith("_ws."):
            into.setdefault(name.removeprefix("infiniband."), []).append(value)
    return into


def decode(runner, path, condition="infiniband.mad"):
    """Every packet must be a whole MAD, at which Wireshark takes no offence."""
    def tshark(*options):
        return runner.tool("tshark", "-n", "-r", path, *options, LD_PRELOAD="").stdout

    assert not (odd := tshark("-Y", "_ws.malformed || _ws.expert || !infiniband.mad")), odd
    text = tshark("-Y", condition, "-T", "json", "-J", "infiniband")
    return [collect(packet, Packet()) for packet in json.loads(text, object_pairs_hook=list)]


def secrets_in(data, *keys):
    """Those of the 64-bit keys that occur, in either byte order or in hex."""
    return [key for key in keys
            if any(form in data for form in (key.to_bytes(8, "big"), key.to_bytes(8, "little"), b"%x" % key))]
