package diagnose

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

const readSize = 256 << 10

// Read gives the Verdict on a whole log, which may be compressed with gzip or in UTF-16.
func Read(r io.Reader) (Finding, error) {
	log := bufio.NewReaderSize(r, readSize)
	head, err := log.Peek(4)
	if bytes.HasPrefix(head, []byte("\x1f\x8b\x08")) {
		var unzipped *gzip.Reader
		if unzipped, err = gzip.NewReader(log); err != nil {
			return Finding{}, err
		}
		log = bufio.NewReaderSize(unzipped, readSize)
		head, err = log.Peek(4)
	}
	var s Scanner
	if err != nil {
		_, _ = s.Write(head)
	} else if order := utf16Order(head); order != nil {
		err = copyUTF16(&s, log, order)
	} else {
		_, err = log.WriteTo(&s)
	}
	// A crash may well have cut the file short.
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return Finding{}, err
	}
	return s.Verdict(), nil
}

// utf16Order goes by a byte order mark, or by the zeros beside ASCII. It gives nil for other text.
func utf16Order(head []byte) binary.ByteOrder {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		first, second := order.Uint16(head), order.Uint16(head[2:])
		if first == 0xfeff || 0 < first && first < utf8.RuneSelf && 0 < second && second < utf8.RuneSelf {
			return order
		}
	}
	return nil
}

func copyUTF16(s *Scanner, r io.Reader, order binary.ByteOrder) error {
	raw, text := make([]byte, readSize), []byte(nil)
	for high := rune(0); ; {
		n, err := io.ReadFull(r, raw)
		text = text[:0]
		for i := 0; i+1 < n; i += 2 {
			switch unit := rune(order.Uint16(raw[i:])); {
			case !utf16.IsSurrogate(unit):
				text, high = utf8.AppendRune(text, unit), 0
			case high == 0:
				high = unit
			default:
				text, high = utf8.AppendRune(text, utf16.DecodeRune(high, unit)), 0
			}
		}
		_, _ = s.Write(text)
		if err != nil {
			return err
		}
	}
}
