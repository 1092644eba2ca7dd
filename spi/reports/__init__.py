"""A folder of results: its tables, its report, and taking people out of it."""
