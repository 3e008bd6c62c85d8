"""Runs the pipeline's jobs on a Dask cluster. The leader is the process that reads the book."""
