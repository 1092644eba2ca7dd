"""The system of Eriksson and Karlgren (2012)."""
