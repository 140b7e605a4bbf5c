"""The formatter behind `dslc fmt`."""
