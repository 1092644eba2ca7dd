"""Cases for people to decide, and what follows from their decisions."""
