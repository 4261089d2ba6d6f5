// Package tuner runs a campaign: it checks the hosts, then keeps every slot busy with
// trials and writes the journal. It prints nothing; callers follow its events.
package tuner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ringtune/ringtune/configs"
	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/learned"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/rules"
	"github.com/ringtune/ringtune/launcher"
	"github.com/ringtune/ringtune/space"
)

// Slot is a place where one trial runs at a time: a host, part of one, or a group of nodes.
type Slot interface {
	Name() string
	Facts(ctx context.Context, c space.Config) ([]host.Facts, error)
	// Help returns the flags of a configuration's engine, or nil if they cannot be had.
	Help(ctx context.Context, c space.Config) (*engine.Help, error)
	Commands(c space.Config) []host.Command
	// Clear returns nil if the job could start now, and launcher.ErrWedged or ErrGone if none ever can.
	Clear(ctx context.Context, job launcher.Job) error
	// Run gives a crash as an Outcome. An error means that the harness or the host broke.
	Run(ctx context.Context, job launcher.Job) (record.Outcome, error)
}

// Rented is a Slot that is ours only for a time.
type Rented interface {
	// Until returns when it will be taken away, or the zero time.
	Until() time.Time
}

// Plan is all that can be known of a campaign before its first launch.
type Plan struct {
	Campaign *configs.Campaign
	Hosts    []record.Slot // none offline
	Baseline *space.Candidate
	Survey   rules.Survey
	Warnings []string

	NCCLDebug bool // set it before Run to have every trial log NCCL's NET, COLL and GRAPH

	// Err says why the campaign cannot run. It is of type configs.Errors if the fault is the file's.
	Err error

	slots           []Slot
	judge           rules.Judge
	memory          *learned.Memory
	located, origin space.Point // the baseline's values: of every parameter, and of the active ones
}

// NewPlan inspects the slots and judges the space. With no slots it plans offline, where
// rules about hardware prune nothing. Learned rules are kept in learnedDir, or with "" only for the run.
// Its error means that a host could not be inspected.
func NewPlan(ctx context.Context, c *configs.Campaign, slots []Slot, learnedDir string) (*Plan, error) {
	p := &Plan{Campaign: c, Warnings: slices.Clone(c.Warnings), slots: slots}
	if err := p.judgeWith(nil); err != nil {
		return nil, err
	}
	if len(slots) > 0 {
		if err := p.inspect(ctx); err != nil {
			return nil, err
		}
		if err := p.judgeWith(p.Hosts[0].Nodes); err != nil {
			return nil, err
		}
	}
	p.locateBaseline()
	p.recall(learnedDir)
	p.checkStarts()
	p.Survey = p.judge.Survey()
	p.Warnings = append(p.Warnings, p.Survey.Warnings...)
	for _, r := range p.judge.Broken(p.Baseline) {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the baseline is launched although it breaks the rule %s: %s", r.ID, r.Reason))
	}
	if p.Err = cmp.Or(p.checkSpace(), p.checkHosts(), p.checkGoal()); p.Err != nil || len(slots) == 0 {
		return p, nil
	}
	mistakes, err := p.checkFlags(ctx, slots[0])
	if len(mistakes) > 0 {
		p.Err = mistakes
	}
	return p, err
}

// Pruned lists what the campaign's rules keep from being launched, then what learned ones do.
func (p *Plan) Pruned() []record.Pruned {
	return append(slices.Clone(p.Survey.Pruned), p.memory.Pruned()...)
}

func (p *Plan) judgeWith(nodes []host.Facts) (err error) {
	c := p.Campaign
	facts := host.Variables(nodes)
	facts["engine.name"] = c.Server.Name
	p.judge = rules.Judge{Space: c.Space, Server: c.Server, Rules: c.Rules, Facts: facts}.Narrow()
	if p.Baseline, err = c.Space.Merge(nil, facts); err != nil {
		return c.Mistake("server", err.Error()+"; correct the expression")
	}
	return nil
}

// inspect also looks for the programs of the bundles that compare builds, and for the models that containers need.
func (p *Plan) inspect(ctx context.Context) error {
	var builds []space.Config
	for _, param := range p.Campaign.Space.Params {
		for _, choice := range param.Choices {
			option := param.Options[choice.Text]
			c, err := p.Campaign.Space.Merge(space.Point{param.Name: choice}, p.judge.Facts)
			if err == nil && (option.SetsBuild() || option.Model != "" && c.Config.Image != "") {
				builds = append(builds, c.Config)
			}
		}
	}
	p.Hosts = make([]record.Slot, len(p.slots))
	group, ctx := errgroup.WithContext(ctx)
	for i, slot := range p.slots {
		group.Go(func() error {
			nodes, err := slot.Facts(ctx, p.Baseline.Config)
			for j := 0; err == nil && j < len(builds); j++ {
				var with []host.Facts
				with, err = slot.Facts(ctx, builds[j])
				for n := range with {
					nodes[n].Include(with[n])
				}
			}
			p.Hosts[i] = record.Slot{Name: slot.Name(), Nodes: nodes}
			return err
		})
	}
	return group.Wait()
}

func (p *Plan) checkSpace() error {
	if p.Survey.Allowed > 0 {
		return nil
	}
	cause := "no candidate can be merged"
	if pruned := p.Survey.Pruned; len(pruned) > 0 {
		cause = fmt.Sprintf("every candidate is pruned, as by the rule %s (%s)", pruned[0].Rule, pruned[0].Reason)
	}
	return p.Campaign.Mistake("search", cause+"; widen the search, change the baseline, or switch a rule off under rules.disable")
}

func (p *Plan) checkGoal() error {
	for _, h := range p.Hosts {
		head := h.Nodes[0]
		if len(head.GPUs) > 0 {
			continue
		}
		why := cmp.Or(head.GPUError, "CUDA_VISIBLE_DEVICES hides them all")
		for _, ref := range p.Campaign.Goal.Refs() {
			if goal.NeedsGPU(ref.Metric) {
				return p.Campaign.Mistake("goal", fmt.Sprintf("%s needs a GPU, and none can be read on %s (%s); choose another metric", ref.Metric, h.Name, why))
			}
		}
		p.Warnings = append(p.Warnings, fmt.Sprintf("no GPU can be read on %s, so power and energy will be absent (%s)", h.Name, why))
	}
	return nil
}
