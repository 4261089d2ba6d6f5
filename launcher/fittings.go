package launcher

import (
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/space"
)

// fitting is what the fittings of a container depend on.
type fitting struct {
	node  int
	model string
}

// keepFittings remembers what a node gives its containers, so that recorded commands and scripts say so too.
func (s *Slot) keepFittings(node int, c space.Config, f *host.Fittings) {
	if s.fittings == nil {
		s.fittings = map[fitting]*host.Fittings{}
	}
	if f != nil {
		s.fittings[fitting{node, c.Model}] = f
	}
}

func (s *Slot) fitted(cmd host.Command, node int, c space.Config) host.Command {
	if cmd.Container != nil {
		box := *cmd.Container
		box.Fittings = s.fittings[fitting{node, c.Model}]
		cmd.Container = &box
	}
	return cmd
}
