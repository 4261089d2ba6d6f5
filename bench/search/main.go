// Search measures how much of the attainable gain the samplers find.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	flag.Bool("stdio", false, "solve one problem, as JSON lines on stdin and stdout")
	sampler := flag.String("sampler", "gp", "the sampler")
	flag.Parse()
	if err := serve(*sampler, os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
