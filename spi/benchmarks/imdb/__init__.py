"""Film reviews: Liu (2018), section 4.4.4."""
