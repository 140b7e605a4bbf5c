"""The sources of the bundled targets."""
