package host

import "time"

// Slurm is a request for an allocation. What is left zero is the site's to choose.
type Slurm struct {
	Login string // the ssh destination on which Slurm's commands run; empty for this machine

	Partition, Account, QOS, Reservation, Constraint string

	Time        time.Duration
	Nodes       int
	Switches    int
	GPUsPerNode int
	GPUType     string
	CPUsPerNode int
	Memory      string // of a node, as Slurm writes it
	Exclusive   bool
	Args        []string // further options of salloc
}
