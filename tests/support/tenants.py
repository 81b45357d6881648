"""Two tenants on fat_tree(), for a daemon with --sim."""


def tenants(red="1-2", more=""):
    """Red has these ports of leaf02, which lead to node05 and up."""
    return f"""version: 1
partitions:
  - {{name: red, pkey: 0x10, full: ['at:leaf02:[{red}]']}}
  - {{name: blue, pkey: 0x20, full: ['at:leaf03:[1-2]']}}
{more}"""


def is_on_the_fabric(daemon, text):
    """Whether the daemon's fabric holds just what this file asks for."""
    plan = daemon.json("plan", "-f", daemon.runner.write("wanted.yaml", text), "--allow-disruption")
    return plan["summary"]["sets"] == 0
