"""`dslc diff`: what has changed since a revision."""
