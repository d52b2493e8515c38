"""Finds what prints while Python starts. Spark reads a worker's port from that stream."""

from __future__ import annotations

import glob
import os
import subprocess
import sys

from sparkpack_executor import Record

# Runs one start-up file in an interpreter that has run none.
RUN_ONE = """
import os, site, sys
sys.path[:] = sys.argv[2:]
folder, name = os.path.split(sys.argv[1])
site.addpackage(folder, name, set()) if name.endswith(".pth") else __import__(name[:-3])
"""


def output_of(command: list[str], timeout: float) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=timeout, check=False)
    return done.stdout.decode(errors="replace")


def find_noise(plan: Record) -> Record:
    python = [sys.executable]
    if plan["pex"]:  # only its own launcher reads the .pth files inside it; submit.sh has extracted it there
        pex = os.environ["PYSPARK_DRIVER_PYTHON"]
        python = ["env", "PEX_ROOT=" + os.path.join(os.path.dirname(pex), "pex-root"), pex]
    output = output_of([*python, "-c", "pass"], plan["timeout"])
    if not output:
        return {}
    patterns = ("*.pth", "sitecustomize.py", "usercustomize.py")
    files = [
        file
        for folder in sys.path
        for pattern in patterns
        for file in glob.glob(os.path.join(glob.escape(folder), pattern))
    ]
    noisy = [
        file for file in files if output_of([sys.executable, "-S", "-c", RUN_ONE, file, *sys.path], plan["timeout"])
    ]
    return {"output": output, "files": noisy}
