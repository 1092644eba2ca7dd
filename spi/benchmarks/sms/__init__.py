"""Text-message spam: Safie et al."""
