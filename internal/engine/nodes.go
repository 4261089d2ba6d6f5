package engine

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtune/ringtune/internal/host"
	"github.com/ringtune/ringtune/space"
)

// Place is a node's part in one server across several.
type Place struct {
	Rank, Nodes        int
	Head               string // the address of node 0
	Address, Interface string // by which this node reaches it; empty if unknown
}

// spread says what an engine must be told of a node's place.
type spread struct {
	flags     map[string]string
	followers []string // switches for every node but the first
	address   string   // the variable that names the node's own
}

const headEndpoint = "{head_endpoint}" // the head's address and port, with brackets for IPv6

var spreads = map[*Engine]spread{
	sglang: {
		flags:   map[string]string{"nnodes": "{nodes}", "node-rank": "{node_rank}", "dist-init-addr": headEndpoint},
		address: "SGLANG_HOST_IP",
	},
	vllm: {
		flags:     map[string]string{"nnodes": "{nodes}", "node-rank": "{node_rank}", "master-addr": "{head}", "master-port": host.HeadPort},
		followers: []string{"headless"},
		address:   "VLLM_HOST_IP",
	},
}

// NodeFlags lists the flags that ringtune fills in for a server across nodes.
func (e *Engine) NodeFlags() []string {
	return slices.Concat(slices.Sorted(maps.Keys(spreads[e].flags)), spreads[e].followers)
}

// LaunchAt returns the command of one node. The port on which the nodes meet is still to be filled in.
func (s Server) LaunchAt(c space.Config, p Place) host.Command {
	if p.Nodes > 1 && s.AppendArgs {
		c.Flags = maps.Clone(c.Flags)
		if c.Flags == nil {
			c.Flags = map[string]space.Value{}
		}
		for name, text := range spreads[s.Engine].flags {
			c.Flags[name] = space.Scalar(text)
		}
		for _, name := range spreads[s.Engine].followers {
			if delete(c.Flags, name); p.Rank > 0 {
				c.Flags[name] = space.Value{Kind: space.Switch, Text: "true"}
			}
		}
	}
	cmd := s.Launch(c, p.Rank)
	if p.Nodes > 1 && p.Address != "" {
		// Left alone, both go by the host's name, which often stands for a loopback address.
		for name, value := range map[string]string{spreads[s.Engine].address: p.Address, "GLOO_SOCKET_IFNAME": p.Interface} {
			_, chosen := c.Env[name]
			if !chosen && name != "" && value != "" && !strings.Contains(strings.Join(slices.Concat(s.Setup, s.Container.Args), " "), name) {
				cmd.Env[name] = value
			}
		}
	}
	head := cmp.Or(p.Head, host.Loopback)
	return cmd.Fill(
		"{nodes}", strconv.Itoa(p.Nodes), "{head}", head, "{node_address}", cmp.Or(p.Address, head), headEndpoint, net.JoinHostPort(head, host.HeadPort),
	)
}
