package diagnose

import (
	"fmt"
	"testing"
)

func TestXidAgreesWithTheKernelsLog(t *testing.T) {
	for code := range 200 {
		want := Xid(code)
		got := scan(fmt.Sprintf("NVRM: Xid (PCI:0000:41:00): %d, pid=7\n", code), 512).Verdict()
		if want.Class == Unknown && got.Class != None || want.Class != Unknown && (got.Class != want.Class || got.Advice != want.Advice) {
			t.Errorf("the log gives %+v, and Xid %+v", got, want)
		}
	}
	for code, want := range map[int]Class{13: CUDAError, 31: CUDAError, 45: Unknown, 48: Hardware, 79: Hardware, 999: Unknown} {
		if got := Xid(code); got.Class != want || got.Advice == "" {
			t.Errorf("Xid(%d) = %+v, want %s", code, got, want)
		}
	}
}
