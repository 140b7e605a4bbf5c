// Go 1.26.3 stops with an internal error when it compiles this for ARM64.
package main

import "math/bits"

func zero(a uint64) uint64 { return bits.RotateLeft64(a, 3) ^ bits.RotateLeft64(a, 67) }

//go:noinline
func quotient(a uint64) uint32 { return uint32(zero(a)|7) / uint32(zero(a+1)|1<<32) }

func main() { quotient(1) }
