package main

import "github.com/spf13/cobra"

// moreExamples are those of cobra's own command and of the subcommands.
var moreExamples = map[string]string{
	"ringtune help":          "  ringtune help run\n  ringtune help rules forget",
	"ringtune rules list":    "  ringtune rules list\n  ringtune rules list --builtin --json",
	"ringtune rules explain": "  ringtune rules explain learned-3fa2c1\n  ringtune rules explain allreduce-fusion-sm120",
	"ringtune rules forget":  "  ringtune rules forget learned-3fa2c1\n  ringtune rules forget --all",
}

func addExamples(cmd *cobra.Command) {
	if cmd.Example == "" {
		cmd.Example = moreExamples[cmd.CommandPath()]
	}
	for _, sub := range cmd.Commands() {
		addExamples(sub)
	}
}
