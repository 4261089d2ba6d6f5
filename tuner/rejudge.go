package tuner

import (
	"slices"

	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/internal/rules"
	"github.com/ringtune/ringtune/internal/topology"
)

// witnesses are the baselines, by number, that tell NCCL's version and its view of the topology.
type witnesses struct{ version, topology int }

func (r *run) witnesses() (w witnesses) {
	for _, t := range slices.Backward(r.record.Trials) {
		if t.Phase != record.Baseline || !t.Measured() {
			continue
		}
		if t.NCCL != nil && t.NCCL.Version != "" {
			w.version = t.Number
		}
		if t.Topology != nil && t.Slot == r.Hosts[0].Name { // the facts are of that slot's GPUs
			w.topology = t.Number
		}
	}
	return w
}

// rejudge corrects the hosts' facts by what NCCL itself said in a baseline: its version wins, and its
// topology fills in what was unknown. It goes by the record alone, so that a resume judges alike.
func (r *run) rejudge() {
	w, was := r.witnesses(), r.heard
	if w == was {
		return
	}
	r.heard = w
	nodes := slices.Clone(r.Hosts[0].Nodes)
	head := &nodes[0]
	if w.version > 0 {
		loaded := r.record.Trials[w.version-1].NCCL.Version
		if was.version == 0 && head.NCCLVersion != "" && head.NCCLVersion != loaded {
			r.note("the server loads NCCL %s, not the %s that is installed with the engine, so candidates are judged for %[1]s", loaded, head.NCCLVersion)
		}
		head.NCCLVersion = loaded
	}
	if w.topology > 0 {
		head.Topology = topology.Merge(head.Topology, *r.record.Trials[w.topology-1].Topology)
	}
	planned := r.judgeOf(r.Campaign.Space, r.Hosts[0].Nodes).Broken(r.Baseline)
	judge := r.judgeOf(r.Campaign.Space, nodes)
	// The baseline has run, so a built-in rule that only now says it cannot is wrong here, and would prune everything.
	for _, broken := range judge.Broken(r.Baseline) {
		is := func(other rules.Rule) bool { return other.ID == broken.ID }
		if broken.Builtin() && !slices.ContainsFunc(planned, is) {
			judge.Rules = slices.DeleteFunc(slices.Clone(judge.Rules), is)
		}
	}
	r.use(judge)
}
