"""The rule author's tools, built on the typed model."""
