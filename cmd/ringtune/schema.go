package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringtune/ringtune/configs"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of campaign files, for editors",
		Long: `Print the JSON Schema of campaign files. Save it beside a campaign that begins with this
line, and an editor with a YAML language server completes, explains and checks its keys:

  # yaml-language-server: $schema=campaign.schema.json`,
		Example: "  ringtune schema > campaign.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Print(configs.Schema())
			return err
		},
	}
}
