package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"

	"gonum.org/v1/gonum/stat"
)

// benchmark gives every contender the same problems and the same noise, so that their scores pair up.
type benchmark struct {
	contenders []contender // the first is compared with the others
	families   []string
	first, end int // seeds
	trials     int
}

type contender struct {
	name  string
	solve solver
}

// outcome holds a run's score at each mark, and then its count of crashes.
type outcome [4]float64

// marks returns the trials after which a run is scored.
func marks(trials int) [3]int { return [...]int{trials / 3, 2 * trials / 3, trials} }

func (b benchmark) run(out io.Writer) error {
	const cellWidth = 16 // keeps the columns in line from one flush to the next
	w := tabwriter.NewWriter(out, cellWidth, 0, 1, ' ', 0)
	at := marks(b.trials)
	fmt.Fprintf(w, "family\tsampler\tscore at %d\tscore at %d\tscore at %d\tcrashes\n", at[0], at[1], at[2])
	all := make([][]outcome, len(b.contenders))
	for _, family := range b.families {
		outcomes := make([][]outcome, len(b.contenders))
		for seed := b.first; seed < b.end; seed++ {
			p := newProblem(family, seed, b.trials)
			for i, c := range b.contenders {
				o, err := p.attempt(c.solve)
				if err != nil {
					return fmt.Errorf("%s on %s %d: %w", c.name, family, seed, err)
				}
				outcomes[i], all[i] = append(outcomes[i], o), append(all[i], o)
			}
		}
		if err := b.print(w, family, outcomes); err != nil {
			return err
		}
	}
	if len(b.families) == 1 {
		return nil
	}
	return b.print(w, "all", all)
}

// print gives each contender's means, and the first one's lead over each other, with their standard errors.
func (b benchmark) print(w *tabwriter.Writer, family string, outcomes [][]outcome) error {
	for i, c := range b.contenders {
		fmt.Fprintf(w, "%s\t%s%s\n", family, c.name, summary("\t%.2f ± %.2f", outcomes[i]))
	}
	for i, c := range b.contenders[1:] {
		leads := slices.Clone(outcomes[0])
		for run, o := range outcomes[i+1] {
			for k := range o {
				leads[run][k] -= o[k]
			}
		}
		fmt.Fprintf(w, "%s\t%s - %s%s\n", family, b.contenders[0].name, c.name, summary("\t%+.2f ± %.2f", leads))
	}
	return w.Flush()
}

func summary(format string, outcomes []outcome) string {
	text := ""
	for k := range len(outcome{}) {
		var column []float64
		for _, o := range outcomes {
			column = append(column, o[k])
		}
		mean, sd := stat.MeanStdDev(column, nil)
		text += fmt.Sprintf(format, mean, sd/math.Sqrt(float64(len(column))))
	}
	return text
}
