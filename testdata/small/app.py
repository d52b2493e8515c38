import helper
import humanize
from pyspark import SparkContext

spark = SparkContext()
print("result:", spark.parallelize([0], 1).map(lambda _: humanize.intcomma(helper.NUMBER)).first())
spark.stop()
