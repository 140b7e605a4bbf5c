"""All that is particular to the Go compiler's own rule files."""
