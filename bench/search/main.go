// Command search measures how much of the attainable gain the samplers find. It compares them on synthetic
// problems of its own, or with -stdio solves a problem that another program poses. See docs/sampler.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/search"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "search:", err)
		os.Exit(1)
	}
}

func run() error {
	stdio := flag.Bool("stdio", false, "solve one problem, as JSON lines on stdin and stdout")
	sampler := flag.String("sampler", "gp", "the sampler to measure")
	peers := flag.String("against", "tpe,random", "the samplers to compare it with")
	firstSeed := flag.Int64("seed", 0, "the first seed")
	seeds := flag.Int("seeds", 16, "instances of each family")
	flag.Parse()

	samplers := append([]string{*sampler}, strings.FieldsFunc(*peers, func(r rune) bool { return r == ',' })...)
	for _, name := range samplers {
		if search.Samplers[name] == nil {
			return fmt.Errorf("there is no sampler %q; use one of %v", name, slices.Sorted(maps.Keys(search.Samplers)))
		}
	}
	if *stdio {
		return serve(*sampler, os.Stdin, os.Stdout)
	}
	if *seeds < 2 {
		return errors.New("a standard error needs -seeds 2 or more")
	}
	return compare(os.Stdout, samplers, *firstSeed, *seeds)
}
