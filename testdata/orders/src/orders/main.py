from operator import add

from pyspark.sql import SparkSession

from orders.clean import month_and_cents

LINES = [
    '{"placed": "3 March 2026", "amount": "10", "currency": "EUR"}',
    '{"placed": "2026-03-20", "amount": 5, "currency": "GBP"}',
]

if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    print("revenue:", spark.sparkContext.parallelize(LINES, 2).map(month_and_cents).reduceByKey(add).collect())
    spark.stop()
