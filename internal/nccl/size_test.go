package nccl

import "testing"

func TestBytes(t *testing.T) {
	for size, want := range map[string]string{
		"32MiB": "33554432", "8M": "8388608", "512 kb": "524288", "0.5GiB": "536870912", "64B": "64",
		"4194304": "4194304", "0x100": "0x100", "-2": "-2",
		"big": "", "1.5": "", "0.3K": "", "1_000": "",
	} {
		if got, err := Bytes(size); got != want || (err != nil) != (want == "") {
			t.Errorf("Bytes(%q) = %q, %v; want %q", size, got, err, want)
		}
	}
}
