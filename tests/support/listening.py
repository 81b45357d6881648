"""A daemon with its HTTP listener, on a port of loopback that the kernel picks."""
import contextlib
import http.client
import json
import re
import subprocess

from support.runner import FABCTL, wait_until


class Listening:
    def __init__(self, process, log):
        self.process, self.log = process, log
        found = wait_until(lambda: re.findall(r"(http://127\.0\.0\.1:(\d+)/)", log.read_text())
                           or process.poll() is not None, "the listener")
        assert process.poll() is None, log.read_text()
        # A log may go on from an earlier daemon's.
        self.url, self.port = found[-1][0], int(found[-1][1])

    def ask(self, path, method="GET", **headers):
        """Returns the response, with its body in `text`."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def json(self, path):
        return json.loads(self.ask(path).text)

    def metrics(self):
        lines = (line.rsplit(" ", 1) for line in self.ask("/metrics").text.splitlines() if not line.startswith("#"))
        return {name: float(value) for name, value in lines}

    def await_polls(self, more=2):
        """Two ensure that one began after this call."""
        enough = self.metrics()["fabctl_health_polls_total"] + more
        wait_until(lambda: self.metrics()["fabctl_health_polls_total"] >= enough, "the counters to be read")


@contextlib.contextmanager
def listening(runner, *options):
    """Yields once the counters have been read. Afterwards the daemon must stop cleanly."""
    log = runner.dir / "listening.log"
    with open(log, "w") as output:
        process = subprocess.Popen([FABCTL, "run", "--listen", "0", *map(str, options)], cwd=runner.dir, env=runner.env,
                                   stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        daemon = Listening(process, log)
        wait_until(lambda: daemon.metrics()["fabctl_health_polls_total"], "the first reading")
        yield daemon
        process.terminate()
        assert process.wait(60) == 0, log.read_text()[-4000:]
    finally:
        process.kill()
        process.wait()
