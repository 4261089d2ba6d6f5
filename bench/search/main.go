// Search measures how much of the attainable gain the samplers find on synthetic problems.
// With -stdio it solves a problem that another program poses. docs/sampler.md has the method and the protocol.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ringtune/ringtune/internal/search"
)

func main() {
	if err := run(os.Args[1:], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "search:", err)
		os.Exit(1)
	}
}

func run(args []string, in io.Reader, out io.Writer) error {
	flags := flag.NewFlagSet("search", flag.ExitOnError)
	stdio := flags.Bool("stdio", false, "solve one problem, as JSON lines on stdin and stdout")
	sampler := flags.String("sampler", "gp", "the sampler to measure")
	against := flags.String("against", "tpe,random", "the samplers to compare it with")
	peer := flags.String("peer", "", "a `command` to compare it with, which speaks the protocol of -stdio")
	names := flags.String("families", strings.Join(slices.Sorted(maps.Keys(families)), ","), "the families of problems")
	seeds := flags.String("seeds", "0:16", "the problems of each family, as `first:end`")
	trials := flags.Int("trials", 60, "the trials of each run")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	b := benchmark{families: list(*names), trials: *trials}
	for _, name := range append([]string{*sampler}, list(*against)...) {
		s, ok := search.Samplers[name]
		if !ok {
			return unknown("sampler", name, search.Samplers)
		}
		b.contenders = append(b.contenders, contender{name, campaign(s)})
	}
	if *stdio {
		return serve(b.contenders[0].solve, in, out)
	}
	if command := strings.Fields(*peer); len(command) > 0 {
		b.contenders = append(b.contenders, contender{"peer", external(command)})
	}
	if _, err := fmt.Sscanf(*seeds, "%d:%d", &b.first, &b.end); err != nil || b.end-b.first < 2 {
		return fmt.Errorf("-seeds is %q; give two or more, as in 0:16", *seeds)
	}
	if b.trials < len(marks(b.trials)) || len(b.families) == 0 {
		return errors.New("give at least 3 trials and one family")
	}
	for _, name := range b.families {
		if families[name] == nil {
			return unknown("family", name, families)
		}
	}
	return b.run(out)
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

func unknown[V any](what, name string, known map[string]V) error {
	return fmt.Errorf("no %s is named %q; use one of %s", what, name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}
