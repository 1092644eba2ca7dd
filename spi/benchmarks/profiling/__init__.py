"""Adult authors' gender and age band: Baker (2014)."""
