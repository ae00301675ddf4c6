"""Solve a game at many settings of its parameters, on local cores or a Dask cluster."""
