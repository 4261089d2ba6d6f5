package testkit

import (
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// peerGone is what a node of the server prints, after the one that was at fault has died.
const peerGone = "torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error"

// group is the server's part in one across nodes.
type group struct {
	meet        string
	nodes, rank int
}

// join returns when all nodes have met. From then on each dies if another does.
func (g group) join() error {
	if g.rank > 0 {
		for ; ; time.Sleep(20 * time.Millisecond) {
			if conn, err := net.Dial("tcp", g.meet); err == nil {
				go follow(conn)
				return nil
			}
		}
	}
	if g.nodes == 1 {
		return nil
	}
	l, err := net.Listen("tcp", g.meet)
	for joined := 1; err == nil && joined < g.nodes; joined++ {
		var conn net.Conn
		if conn, err = l.Accept(); err == nil {
			go follow(conn)
		}
	}
	return err
}

func follow(peer net.Conn) {
	_, _ = io.Copy(io.Discard, peer)
	time.Sleep(2 * time.Second) // as a collective takes a while to give up
	fmt.Printf("Traceback (most recent call last):\n  File \"comm.py\", line 9, in all_reduce\n    wait()\n%s\n", peerGone)
	os.Exit(1)
}
