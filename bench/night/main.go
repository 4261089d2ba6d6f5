// Command night runs whole campaigns on the simulator, to measure what early stopping
// saves and what a crash costs. Every figure that it prints is simulated.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	seeds, first := flag.Int("seeds", 8, "campaigns of each kind"), flag.Int("first", 1, "the first seed")
	trials := flag.Int("trials", 50, "the budget of each")
	flag.Parse()
	benchmark := map[string]func(*rig) error{"early": earlyStopping, "crashes": crashCost}[flag.Arg(0)]
	if benchmark == nil || *seeds < 2 {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench/night [-seeds N] [-first N] [-trials N] early|crashes")
		os.Exit(2)
	}
	if err := withRig(*first, *seeds, *trials, benchmark); err != nil {
		fmt.Fprintln(os.Stderr, "night:", err)
		os.Exit(1)
	}
}
