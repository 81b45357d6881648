"""A small declared fabric with two tenants, for the tests of plan, apply, audit and their formats."""
TOPOLOGY = """\
topology:
  switches: ["leaf[1-2]", "spine[1-2]"]
  hosts: ["mgmt", "gpu[01-32] mlx5_0"]
  links:
    - {from: "leaf1:20", to: mgmt}
    - {from: "leaf[1-2]:[1-16]", to: "gpu[01-32] mlx5_0"}
    - {from: "leaf[1-2]:[33-36]", to: "spine[1-2]:[1-4]", pattern: mesh}
"""


def tenants(research="01-04", production="17-20", more=""):
    return f"""\
version: 1
partitions:
  - {{name: research, pkey: 0x10, full: ["gpu[{research}] mlx5_0"]}}
  - {{name: production, pkey: 0x20, full: ["gpu[{production}] mlx5_0"]}}
{TOPOLOGY}{more}"""


class Site:
    """A simulated fabric that lasts from one command to the next, in live.snap."""

    def __init__(self, runner, spec=None):
        self.runner = runner
        self.edit(spec or tenants())
        runner.run("snapshot", "-f", "fabric.yaml", "--sim", "declared", "-o", "live.snap")

    def edit(self, spec):
        self.runner.write("fabric.yaml", spec)

    def run(self, *arguments, **options):
        return self.runner.run(*arguments, "--sim", "live.snap", "--sim-save", "live.snap", **options)

    def json(self, *arguments, **options):
        return self.runner.json(*arguments, "--sim", "live.snap", "--sim-save", "live.snap", **options)

    def apply(self, spec=None, *arguments):
        if spec:
            self.edit(spec)
        self.run("apply", "--auto-approve", *arguments)
        return self

    def pending(self):
        return self.json("plan")["summary"]["sets"]


def errors(report):
    return [(finding["kind"], finding["subject"]) for finding in report["findings"] if finding["severity"] == "error"]
