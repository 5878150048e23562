// All the time is in libmix.so, under inC.
package main

// #cgo LDFLAGS: -lmix
// #include <stdint.h>
// uint64_t mix_run(long n, uint64_t x);
import "C"

import "fmt"

//go:noinline
func inC(x uint64) uint64 {
	return uint64(C.mix_run(6000000, C.uint64_t(x)))
}

func main() {
	x := uint64(1)
	for round := 0; round < 25; round++ {
		x = inC(x)
	}
	fmt.Println("ok", x)
}
