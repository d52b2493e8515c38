"""Sends rows from pandas through Arrow, the JVM and a pandas UDF, and back."""

from __future__ import annotations

import traceback
from typing import Any, Callable

from sparkpack_executor import Record, describe


def round_trip(spark: Any, meanwhile: Callable[[], object]) -> Record:
    """One query proves all of it. A plan costs more than the work that it does."""
    result: Record = {}
    try:
        import pandas
        import pyarrow
        from pyspark.sql.functions import pandas_udf
        from pyspark.sql.types import DoubleType, StringType, StructField, StructType

        result["versions"] = f"pandas {pandas.__version__} and pyarrow {pyarrow.__version__}"
        rows = pandas.DataFrame({"word": ["é", None], "v": [1.5, 6.0]})
        schema = StructType([StructField("word", StringType()), StructField("v", DoubleType())])
        frame = spark.createDataFrame(rows, schema)
        doubled = pandas_udf(lambda values: values * 2, DoubleType())
        query = frame.select("word", doubled("v").alias("v"))
        meanwhile()
        back = query.toPandas()
        if list(back["v"]) != [3.0, 12.0] or back["word"][0] != "é" or not pandas.isna(back["word"][1]):
            raise ValueError(f"the rows came back as {back.values.tolist()}")
    except Exception as error:
        traceback.print_exc()
        result["error"] = describe(error)
    return result


def pandas_api() -> Record:
    """What a new pandas or numpy breaks in pyspark.pandas, it breaks on import."""
    try:
        import pyspark.pandas  # noqa: F401
    except Exception as error:
        traceback.print_exc()
        return {"error": describe(error)}
    return {}


def has_time_zones() -> bool:
    """pyarrow reads the image's zone files, whatever the environment has."""
    try:
        import pyarrow
        import pyarrow.compute

        pyarrow.compute.hour(pyarrow.array([0], pyarrow.timestamp("s", tz="Europe/Paris")))
    except Exception as error:
        return "timezone" not in str(error).lower()
    return True
