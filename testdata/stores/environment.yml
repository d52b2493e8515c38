name: stores
channels: [conda-forge]
dependencies:
  - geopandas-base
  - pyproj
  - shapely
  - pyarrow
