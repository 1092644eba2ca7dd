"""`spi serve`: the scoring API and the review pages."""
