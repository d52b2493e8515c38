"""How far each store is from the depot, in the British grid, which takes PROJ's database."""

import geopandas
from pyspark.sql import SparkSession
from shapely import Point


def distances(batches):
    depot = geopandas.GeoSeries([Point(-0.1276, 51.5072)], crs=4326).to_crs(27700)[0]
    for stores in batches:
        points = geopandas.GeoSeries.from_xy(stores.lon, stores.lat, crs=4326).to_crs(27700)
        yield stores[["name"]].assign(km=(points.distance(depot) // 10_000 * 10).astype(int))


spark = SparkSession.builder.getOrCreate()
stores = spark.createDataFrame([("Manchester", -2.2426, 53.4808)], "name string, lon double, lat double")
print("distances:", [tuple(row) for row in stores.mapInPandas(distances, "name string, km long").collect()])
spark.stop()
