package loadgen

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf16"
	"unicode/utf8"
)

// plainText undoes the ways in which systems differ in saving text. PowerShell and Excel write
// UTF-16 behind a byte order mark, and old Mac programs end lines with CR alone.
func plainText(data []byte) []byte {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		data = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		data = fromUTF16(data, binary.BigEndian)
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF"))
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

func checkText(line []byte) error {
	switch {
	case !utf8.Valid(line):
		return errors.New("this is not UTF-8 text; unpack the file or save it as UTF-8")
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("the line holds a NUL byte, as UTF-16 and binary files do; save the file as UTF-8 text")
	}
	return nil
}
