// Command soak sends mixed requests through the real proxy, over links that
// suffer every kind of damage, all on loopback. It exits 1 on a wrong byte, on
// a POST or a finished PUT that was sent twice, on a failure that should have
// been healed, and if memory, goroutines or descriptors grow. It then sends a
// tenth as many POSTs over a protected link whose packets are damaged.
//
//	go run ./internal/tools/soak [-requests 100000] [-seed 1]
//
// The seed fixes the requests and each link's faults. Which request a fault
// falls on is up to the scheduler.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	requests := flag.Int("requests", 100_000, "how many requests to send")
	seed := flag.Uint64("seed", 1, "picks the requests and the faults")
	flag.Parse()
	if *requests < minRequests || flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "soak: takes no arguments, and -requests of %d or more\n", minRequests)
		os.Exit(2)
	}
	if err := errors.Join(run(os.Stdout, *requests, *seed), soakLink(os.Stdout, *requests/10, *seed)); err != nil {
		fmt.Fprintf(os.Stderr, "\nsoak failed with -requests %d -seed %d:\n%v\n", *requests, *seed, err)
		os.Exit(1)
	}
}
