"""Runs fabctl as an operator would, in a scratch directory."""
import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FABCTL = str(Path(os.environ.get("FABCTL", ROOT / "build/check/fabctl")).resolve())
SANITIZER_EXIT = 99


def wait_until(condition, what, timeout=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


class Runner:
    def __init__(self, directory):
        self.dir = Path(directory)
        self.dir.mkdir(parents=True, exist_ok=True)
        self.env = dict(os.environ, G_SLICE="always-malloc", XDG_STATE_HOME=str(self.dir / "xdg"),
                        ASAN_OPTIONS=f"exitcode={SANITIZER_EXIT}",
                        TSAN_OPTIONS=f"halt_on_error=1:exitcode={SANITIZER_EXIT}",
                        UBSAN_OPTIONS=f"halt_on_error=1:print_stacktrace=1:exitcode={SANITIZER_EXIT}")
        self.env.pop("FABCTL_STATE_DIR", None)

    def write(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def tool(self, *command, status=0, stdin="", **env):
        """Runs any program, and checks its exit status unless that is None."""
        done = subprocess.run([str(word) for word in command], cwd=self.dir, env={**self.env, **env}, input=stdin,
                              capture_output=True, text=True, errors="replace", timeout=300)
        assert done.returncode != SANITIZER_EXIT and status in (None, done.returncode), \
            f"{command} exited {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        return done

    def run(self, *arguments, **options):
        return self.tool(FABCTL, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)
