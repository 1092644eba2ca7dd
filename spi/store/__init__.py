"""The store: one database that holds every message that arrived, its scores, and the review of it."""
