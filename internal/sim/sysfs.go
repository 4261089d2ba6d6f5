package sim

import (
	"fmt"
	"os"
	"path/filepath"
)

// writeSysfs describes the host's adapters in a folder sys, as Linux would. The host's
// variables may change after Install, so this is done whenever its topology is asked for.
func (h host) writeSysfs(dir string) error {
	class := filepath.Join(dir, "sys", "class")
	files := map[string]string{"net/eth0/type": "1", "net/eth0/operstate": "up", "net/eth0/speed": "100000", "net/eth0/device/vendor": "0x8086"}
	for nic := range gpuCount {
		adapter := fmt.Sprintf("infiniband/mlx5_%d", nic)
		if nic < h.nics() {
			port := adapter + "/ports/1/"
			files[port+"state"], files[port+"link_layer"], files[port+"rate"] = "4: ACTIVE", "InfiniBand", "400 Gb/sec (4X NDR)"
		} else if err := os.RemoveAll(filepath.Join(class, adapter)); err != nil {
			return err
		}
	}
	for name, text := range files {
		path := filepath.Join(class, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := replaceFile(path, []byte(text+"\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}
