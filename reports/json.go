package reports

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/ringtune/ringtune/internal/engine"
	"github.com/ringtune/ringtune/internal/goal"
	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/internal/record"
	"github.com/ringtune/ringtune/space"
)

const jsonVersion = 1

type jsonReport struct {
	Version   int             `json:"version"`
	Name      string          `json:"name"`
	Simulated bool            `json:"simulated"`
	Ending    string          `json:"ending,omitempty"`
	ElapsedS  float64         `json:"elapsed_s"`
	Goal      goal.Goal       `json:"goal"`
	Best      *jsonBest       `json:"best"`
	Trials    []jsonTrial     `json:"trials"`
	Pruned    []record.Pruned `json:"pruned"`
	Hosts     []record.Slot   `json:"hosts"`
	Warnings  []string        `json:"warnings,omitempty"`
}

type jsonBest struct {
	Trial     int     `json:"trial"`
	Objective float64 `json:"objective"`
}

type jsonTrial struct {
	Number  int               `json:"number"`
	Phase   record.Phase      `json:"phase"`
	State   record.State      `json:"state"`
	Host    string            `json:"host"`
	Attempt int               `json:"attempt"`
	Check   bool              `json:"check,omitempty"`
	Started time.Time         `json:"started"`
	Ended   time.Time         `json:"ended,omitzero"`
	Model   string            `json:"model,omitempty"`
	Flags   map[string]string `json:"flags"`
	Env     map[string]string `json:"env"`
	Argv    []string          `json:"argv"`
	goal.Score
	StartupS float64         `json:"startup_s,omitempty"`
	Results  []record.Result `json:"results"`
	Failure  *record.Failure `json:"failure,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

// JSON returns the report for programs.
func JSON(r *record.Record) ([]byte, error) {
	report := jsonReport{
		Version: jsonVersion, Name: r.Name, Simulated: r.Simulated, Ending: r.Ending, ElapsedS: r.Elapsed.Seconds(),
		Goal: r.Goal, Trials: []jsonTrial{}, Pruned: r.Pruned, Hosts: r.Slots, Warnings: r.Warnings,
	}
	if best := r.Best(); best != nil {
		report.Best = &jsonBest{best.Number, *best.Objective}
	}
	for _, t := range r.Trials {
		report.Trials = append(report.Trials, newJSONTrial(t))
	}
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	err := e.Encode(report)
	return out.Bytes(), err
}

func newJSONTrial(t record.Trial) jsonTrial {
	address := host.Address{Host: host.Loopback, Port: cmp.Or(t.Port, "{port}")}
	asLaunched := func(settings map[string]space.Value) map[string]string {
		texts := map[string]string{}
		for name, v := range settings {
			if v.Kind != space.Unset {
				texts[name] = address.Fill(engine.Fill(v.String(), t.Config, 0))
			}
		}
		return texts
	}
	return jsonTrial{
		Number: t.Number, Phase: t.Phase, State: t.State, Host: t.Slot, Attempt: t.Attempt, Check: t.Check,
		Started: t.Started, Ended: t.Ended,
		Model: t.Config.Model, Flags: asLaunched(t.Config.Flags), Env: asLaunched(t.Config.Env), Argv: t.Commands[0].At(address).Argv,
		Score: t.Score, StartupS: t.StartupS, Results: append([]record.Result{}, t.Results...), Failure: t.Failure, Warnings: slices.Concat(t.Cautions, t.Warnings),
	}
}
