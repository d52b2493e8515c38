import alpha
import beta
import rates
from pyspark import SparkContext

spark = SparkContext()
print("result:", spark.parallelize([0], 1).map(lambda _: (alpha.VERSION, beta.VERSION, rates.TAX)).first())
spark.stop()
