"""Our own detector: telling lines, suspicious passages, and who leads them."""
