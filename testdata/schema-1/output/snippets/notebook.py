# Paths are relative to the output folder.
import atexit
import os
import shlex
import subprocess
import sys
import tempfile

from pyspark import SparkContext
from pyspark.sql import SparkSession

master = "local[*]"  # or "yarn", "spark://HOST:7077", "k8s://https://HOST:443"

# A running Python cannot change its version, nor a running Spark its files.
if "%d.%d" % sys.version_info[:2] != "3.11":
    raise RuntimeError(
        "The executors run Python 3.11, and this is %d.%d. " % sys.version_info[:2]
        + "Add ipykernel to the dependencies and rebuild. Start Jupyter with "
        + "JUPYTER_PATH=./snippets and choose the kernel billing."
    )
if SparkContext._gateway is not None:
    raise RuntimeError("Spark has already started in this process. Restart the kernel, and run this first.")

conf = {
    "spark.submit.pyFiles": "./billing-code-631c2669127c.zip",
}
if master.split("[")[0] == "local":
    # Local workers start in this folder, where Spark unpacks nothing.
    command = ["bash", "./submit.sh", "--print-python"]
    python = os.fsdecode(subprocess.check_output(command)).rstrip("\n")
else:
    python = "./environment/bin/python"
    key = "spark.yarn.dist.archives" if master == "yarn" else "spark.archives"
    conf[key] = "./billing-amd64-883f0799d5f6.tar.gz#environment"

# Spark 4 also starts the workers' Python here, to plan data sources: give both sides a script of one name.
shipped_script = None
if master.split("[")[0] != "local" and os.access(".", os.W_OK):
    script_folder = tempfile.mkdtemp(prefix=".sparkpack-python.")
    atexit.register(os.rmdir, script_folder)
    script_name = os.path.basename(script_folder) + ".sh"
    shipped_script = os.path.join(script_folder, script_name)
    for script, started in (shipped_script, python), (os.path.abspath(script_name), sys.executable):
        with open(script, "x") as script_file:
            script_file.write('#!/usr/bin/env bash\nexec %s "$@"\n' % shlex.quote(started))
        os.chmod(script, 0o755)
        atexit.register(os.remove, script)
    python = "./" + script_name
os.environ["PYSPARK_PYTHON"] = python  # the setting spark.pyspark.python would come too late

builder = SparkSession.builder.master(master)
for key, value in conf.items():
    builder = builder.config(key, value)
spark = builder.getOrCreate()
if shipped_script:
    spark.sparkContext.addFile(shipped_script)
