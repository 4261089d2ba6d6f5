package configs

import _ "embed"

//go:embed campaign.schema.json
var schema string

// Schema returns the JSON Schema of a campaign file. Load refuses all that it refuses, and more.
func Schema() string { return schema }
