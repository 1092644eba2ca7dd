"""The `spi` command. Each command parses, calls and prints, and imports only what it needs."""
