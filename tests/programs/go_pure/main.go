// heavy takes 3/4 of the time and light 1/4, both in the inlined step. With an argument it keeps the collector busy.
package main

import (
	"fmt"
	"os"
)

func step(x uint64) uint64 {
	return (x*6364136223846793005 + 1) ^ (x >> 29)
}

//go:noinline
func heavy(n int, x uint64) uint64 {
	for ; n > 0; n-- {
		x = step(step(step(step(x))))
	}
	return x
}

//go:noinline
func light(n int, x uint64) uint64 {
	for ; n > 0; n-- {
		x = step(step(step(step(x))))
	}
	return x
}

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

func main() {
	x, kept := uint64(1), grow(len(os.Args)*19-19)
	for round := 0; round < 400; round++ {
		if kept != nil {
			kept.left.left = grow(15)
		} else {
			x = light(75000, heavy(225000, x))
		}
	}
	fmt.Println("ok", x)
}
