// Package docs holds the manual, and a test that its campaigns and links are sound.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ringtune/ringtune/configs"
	"github.com/ringtune/ringtune/internal/testkit"
)

func pages() []string {
	paths, _ := filepath.Glob("*.md")
	return append(paths, "../README.md")
}

func TestCampaignsLoad(t *testing.T) {
	found := 0
	for _, page := range pages() {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(testkit.Read(t, page), -1) {
			source, dir := block[1], t.TempDir()
			if !strings.Contains(source, "server:") {
				source += "server: {engine: vllm, model: m}\nsearch: {flags: {a: [1]}}\n"
			}
			testkit.Write(t, dir+"/chat.jsonl", `{"prompt": "Hello"}`)
			testkit.Write(t, dir+"/c.yaml", source)
			if _, err := configs.Load(dir+"/c.yaml", nil); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			found++
		}
	}
	if found == 0 {
		t.Error("the manual has no campaign")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(?:#([^)]+))?\)`).FindAllStringSubmatch(testkit.Read(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !strings.Contains(strings.ReplaceAll(strings.ToLower(testkit.Read(t, target)), "-", " "), "# "+strings.ReplaceAll(link[2], "-", " ")+"\n") {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}
