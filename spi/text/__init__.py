"""Normalising, tokens and vocabularies, as Polars expressions."""
