"""What Go's helpers and invariants mean, for `dslc verify --go`."""
