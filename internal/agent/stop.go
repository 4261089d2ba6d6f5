package agent

import (
	"context"
	"errors"

	"github.com/ringtune/ringtune/internal/supervise"
	"github.com/ringtune/ringtune/internal/topology"
	"github.com/ringtune/ringtune/internal/wire"
)

func (s *server) end(ctx context.Context, failed bool) error {
	ctx, cancel := context.WithTimeout(ctx, stopGrace+supervise.KillTimeout)
	defer cancel()
	defer s.nccl.end(s.log.redact)
	return s.tree.Stop(ctx, failed)
}

func (a *agent) stop(ctx context.Context, r wire.StopRequest) (reply wire.StopReply, _ error) {
	s, err := a.current()
	if err != nil {
		return reply, nil // it never started
	}
	defer a.setCurrent(nil)
	defer s.releasePort()
	reply.CauseAge = s.log.causeAge()
	s.endRecording()

	// What a live server prints or does once we signal it is no evidence, so look first.
	exit := s.tree.Exit()
	reply.Cause, reply.LastLine = s.log.verdict()
	reply.Xids, reply.Idle = s.gpus.faults(ctx), s.gpus.hold(ctx)
	reply.NCCLCause = s.nccl.cause()
	var ras string
	if r.Hung && exit == nil {
		reply.Stall, ras = s.nccl.stall(ctx)
		reply.GPUs, reply.Stacks = s.gpus.describe(ctx), s.stacks(ctx)
	}

	err = s.end(ctx, r.Failed)
	s.log.close()
	reply.NCCL = s.nccl.end(s.log.redact)
	if reply.NCCL.RAS = ras; reply.NCCLCause != nil {
		reply.NCCLCause.Evidence = s.log.redact.Replace(reply.NCCLCause.Evidence)
	}
	if reply.NCCL.Dump != "" {
		if dumped, err := topology.FromXML([]byte(reply.NCCL.Dump), s.gpus.offered); err != nil {
			reply.Notes = append(reply.Notes, err.Error())
		} else {
			reply.Topology = &dumped
		}
	}
	if exit != nil {
		reply.Exit = exit.String()
		reply.Cause, reply.LastLine = s.log.verdict()
	}
	if reply.Orphaned = errors.Is(err, supervise.ErrOrphaned); err != nil && !reply.Orphaned {
		reply.Notes = append(reply.Notes, err.Error()) // its lease stays, and keeps the next server from starting
	}
	if err == nil && !r.Hurry {
		obstacle, _ := a.gpus.awaitClear(ctx, nil, a.patience/6) // the next launch would have to wait as well
		reply.Intruder = obstacle.Busy
	}
	if r.Failed && !r.Hurry {
		reply.Down = runtimeDown(ctx, s.launch.Container)
	}
	if s.launch.Container == nil {
		reply.Notes = append(reply.Notes, staleLocks(s.launch.Env)...)
	}
	return reply, nil
}
