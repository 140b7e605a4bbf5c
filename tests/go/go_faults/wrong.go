// Functions that Go 1.26.3 miscompiles. The program prints a line for each that goes wrong.
package main

import "math/bits"

func expect[T comparable](name string, got, want T) {
	if got != want {
		println(name, "gives", got, "for", want)
	}
}

// zero is 0, which only the ARM64 rules find out, after the generic ones have run.
func zero(a uint64) int64 { return int64(bits.RotateLeft64(a, 3) ^ bits.RotateLeft64(a, 67)) }

//go:noinline
func hugeShift(x int64) int64 { return (x >> (1 << 63) & 255) << 3 }

//go:noinline
func swapPairs(x uint64) uint64 { return uint64(uint32(x&0xff00ff00)>>8) | (x&0xffff00ff00ff)<<8 }

//go:noinline
func invert(a, x, y uint64) uint64 {
	r := ^y
	if zero(a) != 0 {
		r = x
	}
	return r
}

//go:noinline
func isNegative(a, b, c int64) bool { return a<<3-b*c < 0 }

//go:noinline
func overflows(a uint64) bool { return (zero(a)|1<<62)+1<<62 < 0 }

//go:noinline
func lowHalf(x uint32) uint64 { return uint64(uint16(x >> 4)) }

//go:noinline
func signedLowHalf(x int32) int64 { return int64(int16(x >> 4)) }

//go:noinline
func atMost(a uint32, x, y uint64) uint64 {
	r := y
	if int64(a>>20)&0x1000 <= int64(a>>21)&0x1000 {
		r = x
	}
	return r
}

var sink int32

//go:noinline
func call() {}

//go:noinline
func spilled(x int32) uint64 {
	y := x << 1
	sink = y
	call()
	return uint64(uint32(y))
}

func main() {
	expect("hugeShift", hugeShift(-1), 2040)
	expect("swapPairs", swapPairs(1<<64-1), 0xffff00ffffffff)
	expect("invert", invert(1, 2, 4), 1<<64-5)
	expect("isNegative", isNegative(1<<60, 0, 1), true)
	expect("overflows", overflows(1), true)
	expect("lowHalf", lowHalf(0xffffffff), 0xffff)
	expect("signedLowHalf", signedLowHalf(0x1234567), 0x3456)
	expect("atMost", atMost(3, 1, 2), 1)
	expect("spilled", spilled(-1), 0xfffffffe)
}
