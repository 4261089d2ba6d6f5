package launcher

import (
	"context"

	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/internal/wire"
	"github.com/ringtune/ringtune/space"
)

// Help asks the engine of a configuration for its flags, on the first node. It returns nil
// if the command is not safe to ask, or gives no full list in time. An error means that the host was lost.
func (s *Slot) Help(ctx context.Context, c space.Config) (*engine.Help, error) {
	server := s.options.Server
	if len(server.HelpProbes(c.Command)) == 0 {
		return nil, nil
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probe, head := s.Commands(c)[0], s.links[0]
	for _, argv := range server.HelpProbes(probe.Argv[:len(c.Command)]) {
		probe.Argv = argv
		reply, err := call[wire.ExecReply](limited, head, wire.Exec, s.process(probe))
		switch {
		case err != nil && (ctx.Err() != nil || !head.alive()):
			return nil, err
		case err != nil:
			return nil, nil // the flags stay unchecked, and the first launch will tell
		case reply.Code != 0:
			continue
		}
		if help := server.ParseHelp(reply.Output); help != nil {
			return help, nil
		}
	}
	return nil, nil
}
