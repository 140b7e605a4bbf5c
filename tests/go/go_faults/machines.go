// Functions that Go 1.26.3 miscompiles for AMD64 or RISCV64. The program prints a line for each that goes wrong.
package main

import "math/bits"

func expect[T comparable](name string, got, want T) {
	if got != want {
		println(name, "gives", got, "for", want)
	}
}

// These are 0, which only one machine's rules find out, after the generic ones have run.
func zeroOnAMD64(a uint64) uint64 { return bits.ReverseBytes64(bits.ReverseBytes64(a)) ^ a }

func zeroOnRISCV64(a uint64) uint64 {
	difference, _ := bits.Sub64(a, a, 0)
	return difference
}

//go:noinline
func doubled(x uint64) uint64 { return (x + x) << 63 }

//go:noinline
func doubledWord(x uint32) uint32 { return (x + x) << 31 }

//go:noinline
func funnelRight(lo, hi, n uint64) uint64 { return lo>>(n&63) | hi<<(-n&63) }

//go:noinline
func funnelLeft(hi, lo, n uint64) uint64 { return hi<<(n&63) | lo>>(-n&63) }

//go:noinline
func twiceMinimum(a, x uint64) uint64 {
	c := zeroOnAMD64(a) | 0xffffffff80000000
	return x - c - c
}

// ones is all ones, as a 32-bit constant that only the AMD64 rules see.
func ones(a uint32) uint32 { return ^(bits.ReverseBytes32(bits.ReverseBytes32(a)) ^ a) }

//go:noinline
func lowWord(a uint32, x uint64) uint64 { return uint64(uint32(x) & ones(a)) }

//go:noinline
func addWord(a uint32, x uint64) uint64 { return x + uint64(ones(a)&0x80000001) }

//go:noinline
func orWord(a uint32, x uint64) uint64 { return x | uint64(ones(a)&0x80000001) }

//go:noinline
func shiftWord(a uint32) uint64 { return uint64(ones(a)&0x80000001) << 5 }

//go:noinline
func scaleWord(a uint32, x uint64) uint64 { return x + uint64(ones(a)&0xfffffff0)*8 }

//go:noinline
func shiftByNothing(a uint64, x uint32) uint64 { return uint64(x) >> zeroOnRISCV64(a) }

//go:noinline
func doubledSign(x int8) int8 { return (x + x) >> 10 }

//go:noinline
func call() {}

// spilled keeps x over a call, and then extends its sign.
func spilled(x uint32) int64 {
	if x != 0 {
		call()
	}
	return int64(int32(x))
}

//go:noinline
func spilledProduct(x, y uint32) int64 { return spilled(x * y) }

//go:noinline
func spilledQuotient(x, y uint32) int64 { return spilled(x / y) }

//go:noinline
func spilledRemainder(x, y uint32) int64 { return spilled(x % y) }

//go:noinline
func spilledRotation(x uint32, n int) int64 { return spilled(bits.RotateLeft32(x, n)) }

func main() {
	expect("doubled", doubled(1), 0)
	expect("doubledWord", doubledWord(1), 0)
	expect("funnelRight", funnelRight(1, 2, 0), 3)
	expect("funnelLeft", funnelLeft(1, 2, 0), 3)
	expect("twiceMinimum", twiceMinimum(5, 0), 1<<32)
	expect("lowWord", lowWord(5, 1<<32|7), 7)
	expect("addWord", addWord(5, 0), 0x80000001)
	expect("orWord", orWord(5, 0), 0x80000001)
	expect("shiftWord", shiftWord(5), 0x80000001<<5)
	expect("scaleWord", scaleWord(5, 0), 0xfffffff0*8)
	expect("shiftByNothing", shiftByNothing(5, 1<<31), 1<<31)
	expect("doubledSign", doubledSign(-1), -1)
	expect("spilledProduct", spilledProduct(1<<31, 1), -1<<31)
	expect("spilledQuotient", spilledQuotient(1<<31, 1), -1<<31)
	expect("spilledRemainder", spilledRemainder(1<<31, 1<<31+1), -1<<31)
	expect("spilledRotation", spilledRotation(1, 31), -1<<31)
}
