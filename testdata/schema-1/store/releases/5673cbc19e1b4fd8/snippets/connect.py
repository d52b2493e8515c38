# Spark Connect sends only files on this machine. Download these if you have no output folder:
#   file:///srv/releases/files/billing-amd64-883f0799d5f6.tar.gz
#   file:///srv/releases/files/billing-code-631c2669127c.zip
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession

if "%d.%d" % sys.version_info[:2] != "3.11":
    raise RuntimeError("The executors run Python 3.11: start this client with that version.")

# With the address here, the job's own getOrCreate() finds this session, which is the one that has the files.
os.environ.setdefault("SPARK_REMOTE", "sc://CONNECT-SERVER:15002")
spark = SparkSession.builder.getOrCreate()
folder = Path(".").resolve()
spark.addArtifact((folder / "billing-amd64-883f0799d5f6.tar.gz").as_uri() + "#environment", archive=True)
spark.addArtifact((folder / "billing-code-631c2669127c.zip").as_uri(), pyfile=True)
spark.conf.set("spark.sql.execution.pyspark.python", "./environment/bin/python")
