"""Erasure and retention, which walk one list of the places that hold chat text, and respect holds."""
