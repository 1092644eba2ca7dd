"""The one scoring path: load a model, score in chunks, write results."""
