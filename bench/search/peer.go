package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// external runs another program's sampler, once for each problem.
func external(command []string) solver {
	return func(h header, try func(config) (result, error)) error {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Stderr = os.Stderr
		to, errIn := cmd.StdinPipe()
		from, errOut := cmd.StdoutPipe()
		if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
			return fmt.Errorf("start the peer: %w", err)
		}
		err := pose(h, try, from, to)
		return errors.Join(err, to.Close(), cmd.Wait())
	}
}

// pose is the other side of serve.
func pose(h header, try func(config) (result, error), in io.Reader, out io.Writer) error {
	decoder, encoder := json.NewDecoder(in), json.NewEncoder(out)
	if err := encoder.Encode(h); err != nil {
		return fmt.Errorf("write the header: %w", err)
	}
	for trial := range h.Trials {
		var c config
		if err := decoder.Decode(&c); err != nil {
			return fmt.Errorf("read trial %d: %w", trial+1, err)
		}
		r, err := try(c)
		if err != nil {
			return err
		}
		if err := encoder.Encode(r); err != nil {
			return fmt.Errorf("answer trial %d: %w", trial+1, err)
		}
	}
	return nil
}
