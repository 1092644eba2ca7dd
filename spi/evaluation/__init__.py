"""Splits, metrics and thresholds, as pure functions."""
