import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="session")
def boot():
    """Runs a script of guest/ under a manager, and keeps what it printed in the build directory."""
    build = Path(os.environ.get("KERNEL_TEST_BUILD", HERE.parents[1] / "build" / "kernel"))

    def run(manager, script, *arguments, options=()):
        done = subprocess.run([HERE / "boot", "-m", manager, *options, build, HERE / "guest" / script, *arguments],
                              capture_output=True, text=True, errors="replace")
        build.mkdir(parents=True, exist_ok=True)
        (build / f"{Path(script).stem}-{manager}.log").write_text(done.stdout + done.stderr)
        return done

    run.logs = build
    return run
