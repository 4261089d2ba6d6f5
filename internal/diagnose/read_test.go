package diagnose

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

func TestReadDecodes(t *testing.T) {
	const evidence = "RuntimeError: CUDA out of memory 🙁"
	const log = "starting\r\n" + evidence + "\r\n"
	wide := func(order binary.ByteOrder, text string) []byte {
		data, _ := binary.Append(nil, order, utf16.Encode([]rune(text)))
		return data
	}
	zip := func(data []byte) []byte {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, _ = w.Write(data)
		_ = w.Close()
		return b.Bytes()
	}
	zipped := zip([]byte(log))
	for name, data := range map[string][]byte{
		"UTF-8 with a mark": []byte("\ufeff" + log),
		"UTF-16":            wide(binary.LittleEndian, "\ufeff"+log),
		"UTF-16, no mark":   wide(binary.BigEndian, log),
		"gzip":              zipped,
		"gzip, cut short":   zipped[:len(zipped)-6],
		"gzip of UTF-16":    zip(wide(binary.LittleEndian, log)),
	} {
		if f, err := Read(bytes.NewReader(data)); err != nil || f.Class != OOM || f.Evidence != evidence || f.Line != 2 {
			t.Errorf("%s: %+v, %v", name, f, err)
		}
	}
}

func TestReadFindsNothingInJunk(t *testing.T) {
	for _, size := range []int64{0, 1, 3, 1 << 18} {
		if f, err := Read(io.LimitReader(rand.NewChaCha8([32]byte{1}), size)); err != nil || f.Class != None {
			t.Errorf("%d bytes: %+v, %v", size, f, err)
		}
	}
}

func TestReadReportsErrors(t *testing.T) {
	broken := errors.New("bad disk")
	for _, before := range []string{"", "some lines\n"} {
		if _, err := Read(io.MultiReader(strings.NewReader(before), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("after %q: %v", before, err)
		}
	}
}
