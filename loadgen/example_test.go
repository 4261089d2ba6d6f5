package loadgen_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ringtune/ringtune/loadgen"
)

func ExampleRun() {
	server := httptest.NewServer(http.HandlerFunc(streamTokens)) // in place of vLLM or SGLang
	defer server.Close()

	result, err := loadgen.Run(context.Background(),
		loadgen.Target{URL: server.URL, Model: "tiny"},
		loadgen.Workload{InputTokens: loadgen.Length{Min: 32, Max: 32}, OutputTokens: loadgen.Length{Min: 8, Max: 16}},
		loadgen.Level{Concurrency: 4},
		loadgen.Options{Warmup: loadgen.AutoWarmup, Window: 300 * time.Millisecond},
	)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("tokens arrived:", result.Metrics["output_tok_s"] > 0)
	fmt.Println("failed requests:", result.Errors)
	// Output:
	// tokens arrived: true
	// failed requests: map[]
}

// streamTokens answers a completion with a token every millisecond.
func streamTokens(w http.ResponseWriter, r *http.Request) {
	var request struct {
		MaxTokens int `json:"max_tokens"`
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	for sent := range request.MaxTokens {
		time.Sleep(time.Millisecond)
		fmt.Fprintf(w, `data: {"choices": [{"text": " word"}], "usage": {"completion_tokens": %d}}`+"\n\n", sent+1)
		w.(http.Flusher).Flush()
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
