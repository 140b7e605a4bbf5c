// Go 1.26.3 stops with an internal error when it compiles this for ARM64.
package main

//go:noinline
func field(x int64) int64 { return int64(int8(x<<20) >> 2) }

func main() { field(1) }
