"""`dslc explain`: why rules do or do not fire."""
