"""Scoring on Dask: `connection` reaches the workers, `job` directs them, and `steps` is what they do."""
