// Eight goroutines recurse 200 deep, so that their stacks move, and change threads at the bottom.
package main

import (
	"fmt"
	"runtime"
	"time"
)

type Mill struct{}

//go:noinline
func (mill *Mill) Descend(depth int) int {
	var ballast [200]int
	ballast[depth-1] = 1
	if depth == 1 {
		runtime.GC()
		time.Sleep(5 * time.Millisecond)
		return 1
	}
	return mill.Descend(depth-1) + ballast[(depth+199)%200]
}

func main() {
	depths := make(chan int)
	for started := 0; started < 8; started++ {
		go func() { depths <- new(Mill).Descend(200) }()
	}
	total := 0
	for ended := 0; ended < 8; ended++ {
		total += <-depths
	}
	fmt.Println(total)
}
