package configs

import "github.com/ringtune/ringtune/internal/host"

func (p *parser) parseSlurm(n node) host.Endpoint {
	p.errorf(n, "this release does not support slurm; name one host for each server, by ssh or via")
	return host.Endpoint{}
}
