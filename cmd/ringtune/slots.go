package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/configs"
	"github.com/ringtune/ringtune/launcher"
	"github.com/ringtune/ringtune/tuner"
)

func addSSHConfigFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "ssh-config", "", "a `FILE` for ssh to read in place of ~/.ssh/config")
}

const patienceVariable = "RINGTUNE_HEARTBEAT_TIMEOUT"

// newSlots returns a slot for each entry of hosts, and a function that ends their agents.
func newSlots(_ context.Context, c *configs.Campaign, sshConfig string, _ func(string, ...any)) (slots []tuner.Slot, closeAll func(), err error) {
	options := launcher.Options{Server: c.Server, Secrets: c.Secrets, SSHConfig: sshConfig}
	if text := os.Getenv(patienceVariable); text != "" {
		if options.Patience, err = time.ParseDuration(text); err != nil || options.Patience < time.Second {
			return nil, nil, usagef("%s is %q; write a duration of at least 1s, such as 5m", patienceVariable, text)
		}
	}
	var opened []*launcher.Slot
	for _, nodes := range c.Hosts {
		slot := launcher.NewSlot(nodes, options)
		slots, opened = append(slots, slot), append(opened, slot)
	}
	return slots, func() {
		for _, slot := range opened {
			slot.Close()
		}
	}, nil
}
