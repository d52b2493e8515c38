channels: [conda-forge]
dependencies: [humanize]
