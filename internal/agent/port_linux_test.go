package agent

import "testing"

func TestAPortIsOursBeforeTheServerListens(t *testing.T) {
	port, release, err := freePort(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if _, err := reservePort(t.Context(), port); err == nil {
		t.Errorf("port %s was given out twice", port)
	}
}
