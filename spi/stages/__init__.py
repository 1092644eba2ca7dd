"""One file a DVC stage: each has a `run` that reads, calls and writes. `dvc.yaml` holds the graph."""
