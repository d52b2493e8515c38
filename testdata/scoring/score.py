"""Scores rows with a broadcast model, and capitalises the labels with a jar that Spark does not include."""

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql.functions import expr, pandas_udf
from sklearn.ensemble import HistGradientBoostingClassifier

spark = SparkSession.builder.getOrCreate()
trained = HistGradientBoostingClassifier(max_iter=5).fit([[n] for n in range(100)], ["stays"] * 50 + ["leaves"] * 50)
model = spark.sparkContext.broadcast(trained)


@pandas_udf("string")
def predict(idle_days: pd.Series) -> pd.Series:
    return pd.Series(model.value.predict(idle_days.to_frame().to_numpy()))


scored = spark.range(3, 100, 90).select(predict("id").alias("label"))
shown = scored.select(expr("reflect('org.codehaus.plexus.util.StringUtils', 'capitalise', label)"))
print("scores:", [row[0] for row in shown.collect()])
spark.stop()
