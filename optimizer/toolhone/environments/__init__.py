"""Where trials run: here, in containers, or on a Dask cluster."""
