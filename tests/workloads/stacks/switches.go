// Go code that works on its thread's stack. The argument chooses how it gets there.
package main

/*
#cgo CFLAGS: -O1 -g -fno-omit-frame-pointer
#include <time.h>
__attribute__((noinline)) void c_leaf(void) {
  while (clock() < CLOCKS_PER_SEC / 4)
    for (volatile int i = 0; i < 400000; i++) {}
}
*/
import "C"

import (
	"os"
	"runtime"
)

var sink uint

//go:noinline
func throughC() {
	C.c_leaf()
}

//go:noinline
func throughRuntime() {
	var callers [16]uintptr
	for i := 0; i < 500000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func tiny() {
	sink = ^sink / (sink | 3)
}

//go:noinline
func small() {
	tiny()
}

//go:noinline
func callsSmall() {
	for i := 0; i < 20000000; i++ {
		small()
	}
}

func main() {
	map[string]func(){"cgo": throughC, "runtime": throughRuntime, "small": callsSmall}[os.Args[1]]()
}
