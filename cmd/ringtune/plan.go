package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/configs"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/learned"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/launcher"
	"github.com/ringtune/ringtune/tuner"
)

func newPlanCommand() *cobra.Command {
	var offline, asJSON bool
	var sshConfig string
	cmd := &cobra.Command{
		Use:     "plan FILE",
		Short:   "Check a campaign and its hosts, and show what is pruned",
		Example: "  ringtune plan campaign.yaml\n  ringtune plan campaign.yaml --offline --json",
		Args:    oneArgument("the campaign file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			lookupEnv := os.LookupEnv
			if offline {
				lookupEnv = nil
			}
			c, err := configs.Load(args[0], lookupEnv)
			if err != nil {
				return err
			}
			options, err := slotOptions(c, sshConfig)
			if err != nil {
				return err
			}
			var found survey
			if !offline {
				if found, err = surveyHosts(cmd.Context(), c, options); err != nil {
					return err
				}
				defer found.closeSlots()
			}
			plan, err := tuner.NewPlan(cmd.Context(), c, found.slots, learned.Dir())
			if err != nil {
				return err
			}
			plan.Warnings = append(plan.Warnings, found.warnings...)
			var first tuner.Slot = launcher.NewSlot(standIns(c.Hosts[0]), options)
			if len(found.slots) > 0 {
				first = found.slots[0]
			}
			baseline := first.Commands(plan.Baseline.Config)[0].At(c.Server.ExportAddress())
			if asJSON {
				return cmp.Or(printJSON(planJSON(plan, found.requests, baseline)), plan.Err)
			}
			printPlan(os.Stdout, plan, found.requests, baseline)
			return plan.Err
		},
	}
	cmd.Flags().BoolVar(&offline, "offline", false, "contact no host, and need no secret")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	addSSHConfigFlag(cmd, &sshConfig)
	return cmd
}

// survey is what can be had of the hosts without taking an allocation.
type survey struct {
	slots              []tuner.Slot
	closeSlots         func()
	requests, warnings []string // of the Slurm entries
}

func surveyHosts(ctx context.Context, c *configs.Campaign, options launcher.Options) (s survey, err error) {
	entries, err := slurmEntries(ctx, c, options.SSHConfig)
	if err != nil {
		return s, err
	}
	for _, e := range entries {
		line, doubts, err := e.check(ctx)
		if err != nil {
			return s, fmt.Errorf("%s: %w", e.name, err)
		}
		s.requests = append(s.requests, e.name+": "+line)
		for _, doubt := range doubts {
			s.warnings = append(s.warnings, e.name+": "+doubt)
		}
	}
	s.slots, s.closeSlots = openSlots(c, entries, options, func(string, ...any) {})
	return s, nil
}

func printPlan(out io.Writer, plan *tuner.Plan, requests []string, baseline host.Command) {
	c := plan.Campaign
	fmt.Fprintf(out, "Campaign %s\n\nHosts\n", c.Name)
	for _, request := range requests {
		fmt.Fprintf(out, "  %s\n", request)
	}
	for _, slot := range plan.Hosts {
		fmt.Fprintf(out, "  %s\n", describeSlot(c.Server.Name, slot))
	}
	if plan.Hosts == nil {
		fmt.Fprintln(out, "  Not contacted, so rules about hardware prune nothing yet.")
	}
	fmt.Fprintf(out, "\nBaseline\n  %s\n", strings.ReplaceAll(baseline.Shell(), "\n", "\n  "))

	fmt.Fprintf(out, "\nSearch\n  Goal: %s %s\n", c.Goal.Direction(), c.Goal.Ref)
	for _, limit := range c.Goal.Limits {
		fmt.Fprintf(out, "  Limit: %s\n", limit)
	}
	fmt.Fprintf(out, "  Space: %s\n  Sampler: %s, seed %d\n  Budget: %s\n", describeSpace(plan), c.Sampler, c.Seed, describeBudget(c.Budget))
	for _, start := range c.Starts {
		fmt.Fprintf(out, "  First: %s\n", start.Name)
	}
	fmt.Fprintf(out, "  Confirm: %s\n", describeConfirm(c.Confirm))

	printAuto(out, plan.Auto)

	fmt.Fprintln(out, "\nPruned")
	pruned := plan.Pruned()
	for i, entry := range pruned {
		fmt.Fprintf(out, "  %s\n", describePruned(entry))
		if i+1 == len(pruned) || pruned[i+1].Reason != entry.Reason {
			fmt.Fprintf(out, "    %s: %s\n", entry.Rule, entry.Reason)
		}
	}
	if len(pruned) == 0 {
		fmt.Fprintln(out, "  Nothing.")
	}
	printInert(out, plan.Survey.Inert)
	if len(plan.Warnings) > 0 {
		fmt.Fprintf(out, "\nWarnings\n  %s\n", strings.Join(plan.Warnings, "\n  "))
	}
}

func printAuto(out io.Writer, auto *record.Auto) {
	if auto == nil {
		return
	}
	fmt.Fprintf(out, "\nNCCL (auto), for %s\n", auto.Suits)
	for _, knob := range auto.Knobs {
		fmt.Fprintf(out, "  %s: %s\n    %s\n", knob.Name, strings.Join(knob.Values, ", "), knob.Why)
	}
	for _, bet := range auto.Bets {
		var settings []string
		for _, name := range slices.Sorted(maps.Keys(bet.Env)) {
			settings = append(settings, name+"="+bet.Env[name])
		}
		fmt.Fprintf(out, "  Likely: %s (%s)\n", bet.Name, strings.Join(settings, " "))
	}
	for _, note := range auto.Notes {
		fmt.Fprintf(out, "  Note: %s\n", note)
	}
}

// printInert puts a setting's values on one line where they are inert in the same company.
func printInert(out io.Writer, inert []record.Pruned) {
	if len(inert) > 0 {
		fmt.Fprintln(out, "\nInert, and so worth no launch")
	}
	for i := 0; i < len(inert); i++ {
		entry := inert[i]
		for ; i+1 < len(inert) && inert[i+1].Setting == entry.Setting && inert[i+1].With == entry.With && inert[i+1].Reason == entry.Reason; i++ {
			entry.Value += " or " + inert[i+1].Value
		}
		fmt.Fprintf(out, "  %s\n", describePruned(entry))
		if i+1 == len(inert) || inert[i+1].Reason != entry.Reason {
			fmt.Fprintf(out, "    %s: %s\n", entry.Rule, entry.Reason)
		}
	}
}

func describeSpace(plan *tuner.Plan) string {
	s, survey := plan.Searched(), plan.Survey
	if survey.Exact {
		line := fmt.Sprintf("%s of %s configurations allowed", goal.Number(float64(survey.Allowed)), goal.Number(float64(survey.Judged)))
		if survey.Collapsed > 0 {
			line += fmt.Sprintf(", not counting %s that would only repeat one of those", goal.Number(float64(survey.Collapsed)))
		}
		return line
	}
	size := "continuous"
	if s.Size() > 0 {
		size = "up to " + goal.Number(s.Size()) + " configurations"
	}
	return fmt.Sprintf("%s, about %.0f%% allowed", size, 100*float64(survey.Allowed+survey.Collapsed)/float64(max(1, survey.Judged)))
}

func describeBudget(b configs.Budget) string {
	var limits []string
	if b.Trials > 0 {
		limits = append(limits, fmt.Sprintf("%d trials with the baseline", b.Trials))
	}
	if b.Time > 0 {
		limits = append(limits, b.Time.String())
	}
	if b.Until != "" {
		limits = append(limits, "until "+b.Until)
	}
	return strings.Join(limits, ", or ")
}

func describeConfirm(c configs.Confirm) string {
	if c.Top == 0 {
		return "no"
	}
	finalists := "the best trial"
	if c.Top > 1 {
		finalists = fmt.Sprintf("the %d best trials", c.Top)
	}
	return fmt.Sprintf("%s and the baseline, %d times each, with a soak of %v", finalists, c.Launches, c.Soak)
}

func planJSON(plan *tuner.Plan, requests []string, baseline host.Command) any {
	type spaceJSON struct {
		Exact     bool `json:"exact"`
		Judged    int  `json:"judged"`
		Allowed   int  `json:"allowed"`
		Collapsed int  `json:"collapsed"`
	}
	return struct {
		Version  int             `json:"version"`
		Name     string          `json:"name"`
		Hosts    []record.Slot   `json:"hosts,omitempty"`
		Slurm    []string        `json:"slurm,omitempty"`
		Baseline host.Command    `json:"baseline"`
		Space    spaceJSON       `json:"space"`
		Pruned   []record.Pruned `json:"pruned"`
		Inert    []record.Pruned `json:"inert,omitempty"`
		Auto     *record.Auto    `json:"nccl_auto,omitempty"`
		Warnings []string        `json:"warnings,omitempty"`
	}{
		1, plan.Campaign.Name, plan.Hosts, requests, baseline,
		spaceJSON{plan.Survey.Exact, plan.Survey.Judged, plan.Survey.Allowed, plan.Survey.Collapsed}, plan.Pruned(), plan.Survey.Inert, plan.Auto, plan.Warnings,
	}
}

func printJSON(v any) error {
	e := json.NewEncoder(os.Stdout)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	return e.Encode(v)
}
