// Package bytecode makes sure that shipped .pyc files are used on a read-only node. Archives have fixed
// file times, which void Python's usual timestamp-based bytecode, so all of it is checked by hash (PEP 552).
package bytecode

import (
	"bytes"
	"encoding/binary"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// HeaderSize is the size of a .pyc's magic number, flags, and either its source's time and size or its source's hash.
const HeaderSize = 16

const (
	byTimestamp = 0
	checkedHash = 0b11

	firstMagicWithHashes    = 3392 // Python 3.7
	firstMagicWithSipHash13 = 3450 // Python 3.11
)

// cacheSuffix matches what follows a module's name in __pycache__, such as ".cpython-311.opt-1.pyc".
var cacheSuffix = regexp.MustCompile(`\.[a-z]+-?[0-9]+t?(\.opt-[0-9]+|-pytest-.*)?\.pyc$`)

// SourceOf names the module that a file in __pycache__ was compiled from; ok is false for any other file.
// plain is false for bytecode that only "python -O" or pytest would read.
func SourceOf(name string) (source string, plain, ok bool) {
	folder, base := path.Split(name)
	parent, cached := strings.CutSuffix(folder, "/__pycache__/")
	if !cached {
		return "", false, false
	}
	match := cacheSuffix.FindStringSubmatchIndex(base)
	if match == nil {
		return "", false, false
	}
	return parent + "/" + base[:match[0]] + ".py", match[2] < 0, true
}

// InTests says whether a file lies among a package's tests, or the standard library's.
func InTests(name string) bool {
	inLibrary, ok := strings.CutPrefix(name, "lib/py")
	_, inLibrary, _ = strings.Cut(inLibrary, "/")
	return ok && (strings.Contains(inLibrary, "/tests/") || strings.HasPrefix(inLibrary, "test/"))
}

// Wanted says whether a file is a module that ships with bytecode. One without is compiled when it is imported.
func Wanted(name, slim string) bool {
	return path.Ext(name) == ".py" && strings.HasPrefix(name, "lib/py") && (slim == "off" || !InTests(name))
}

// Source is the module behind a .pyc.
type Source struct {
	Name      string
	Modified  time.Time
	Installed []byte // as it lies in the prefix
	Shipped   []byte
}

// MayBeCurrent says whether a .pyc's header fits a source of that time and size. One that holds a hash always may.
func MayBeCurrent(header []byte, modified time.Time, size int64) bool {
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(header[at:]) }
	return len(header) >= HeaderSize && (word(4) != byTimestamp || word(8) == uint32(modified.Unix()) && word(12) == uint32(size))
}

// Portable turns a .pyc into one that is valid for the shipped source at any path and file time.
// It may reuse pyc's memory. It gives nil for one that was compiled from other text.
func Portable(pyc []byte, source Source, prefixes []string) []byte {
	if len(pyc) <= HeaderSize || string(pyc[2:4]) != "\r\n" || binary.LittleEndian.Uint16(pyc) < firstMagicWithHashes {
		return nil
	}
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(pyc[at:]) }
	hash := sourceHash(word(0), source.Shipped)
	if word(4) == byTimestamp {
		if !MayBeCurrent(pyc, source.Modified, int64(len(source.Installed))) || !bytes.Equal(source.Installed, source.Shipped) {
			return nil
		}
	} else if binary.LittleEndian.Uint64(pyc[8:]) != hash {
		return nil
	}
	binary.LittleEndian.PutUint32(pyc[4:], checkedHash)
	binary.LittleEndian.PutUint64(pyc[8:], hash)
	for _, prefix := range prefixes {
		pyc = renameSource(pyc, prefix, source.Name)
	}
	return pyc
}

// renameSource takes the prefix out of the file name in a .pyc, which Python replaces on import anyway.
// Marshalled data holds no offsets, so one string can change its length.
func renameSource(pyc []byte, prefix, name string) []byte {
	// pip compiles a venv's native packages through its lib64 link.
	for _, old := range []string{prefix + "/" + name, prefix + "/lib64" + strings.TrimPrefix(name, "lib")} {
		for from := HeaderSize; ; {
			found := bytes.Index(pyc[from:], []byte(old))
			if found < 0 {
				break
			}
			at := from + found
			from = at + len(old)
			if start, ok := stringStart(pyc[:at], len(old)); ok {
				replacement := marshalString(pyc[start]&referenced, name)
				pyc, from = slices.Replace(pyc, start, from, replacement...), start+len(replacement)
			}
		}
	}
	return pyc
}

// referenced is the bit of a marshal type code that says that later objects refer to this one.
const referenced = 0x80

// stringStart finds the type code of a marshalled string of the given length, whose text follows before.
func stringStart(before []byte, length int) (int, bool) {
	n := len(before)
	if length < 256 && before[n-1] == byte(length) && strings.IndexByte("zZ", before[n-2]&^referenced) >= 0 {
		return n - 2, true
	}
	return n - 5, binary.LittleEndian.Uint32(before[n-4:]) == uint32(length) && strings.IndexByte("aAut", before[n-5]&^referenced) >= 0
}

// marshalString writes text as a UTF-8 string, the one form that serves any length and any character.
func marshalString(flag byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{'u' | flag}, uint32(len(text))), text...)
}
