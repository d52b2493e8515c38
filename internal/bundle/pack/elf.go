package pack

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/sparkpack/sparkpack/internal/store/archive"
)

const (
	elfHeaderSize     = 64
	programHeaderSize = 56
	sectionHeaderSize = 64
	// maxPadding is the most that a linker leaves between two sections that are not loaded.
	maxPadding   = 4096
	maxNameTable = 1 << 20
)

// plainSection matches the sections that are not loaded, and are known to be found through the section table alone.
// Any other may be a signature or a payload, and its file is left as it is.
var plainSection = regexp.MustCompile(`^\.(?:comment|symtab|strtab|shstrtab|rustc|ident|dep-v0|annobin\.notes|gnu_debug(?:link|altlink|data)|` +
	`gnu\.(?:build\.attributes.*|warning.*|attributes)|note\.(?:stapsdt|package|GNU-stack|gnu\..*)|(?:ARM|AArch64)\.attributes|GCC\.command\.line)$`)

func isDebugSection(name string) bool {
	return strings.HasPrefix(name, ".debug_") || strings.HasPrefix(name, ".zdebug_") || name == ".gdb_index"
}

func isDebugOrSymbols(name string) bool {
	return isDebugSection(name) || name == ".symtab" || name == ".strtab" || name == ".gnu_debugdata"
}

func isELF(content archive.Content) bool {
	var magic [len(elf.ELFMAG)]byte
	n, _ := content.ReadAt(magic[:], 0) // a file that cannot be read fails when it is archived
	return string(magic[:n]) == elf.ELFMAG
}

// elfLayout is the tables of an ELF file. debug/elf parses them too, but hides the raw values that must be written back.
type elfLayout struct {
	content  archive.Content
	header   elf.Header64
	segments []elf.Prog64
	sections []elf.Section64
	names    []byte
}

// stripELF gives a view of a program or library without the sections that drops names, and their size.
// No loaded byte moves and no section is renumbered: a dropped section's header becomes inactive, and
// one that lies between loaded parts, as patchelf leaves them, becomes zeros. In doubt it changes nothing.
func stripELF(content archive.Content, drops func(string) bool) (archive.Content, int64) {
	l, ok := readLayout(content)
	if !ok {
		return content, 0
	}
	dropped, saved := l.choose(drops)
	if saved == 0 {
		return content, 0
	}
	// Everything before fixed keeps its offset; the sections after it are packed together.
	fixed := l.loadedEnd()
	var holes []archive.Edit
	var tail []int
	for _, i := range l.inFileOrder() {
		switch s := l.sections[i]; {
		case s.Off >= fixed:
			tail = append(tail, i)
		case s.Off+s.Size > fixed || dropped[i] && l.overlapsOthers(i):
			return content, 0
		case dropped[i]:
			holes = append(holes, archive.Edit{Offset: int64(s.Off), Length: int64(s.Size), New: archive.Zeros(s.Size)})
		}
	}
	if !l.tailIsAccountedFor(fixed, tail) {
		return content, 0
	}
	rest := l.repack(fixed, tail, dropped)
	// The header comes last, since repack moves the section table.
	header := archive.Edit{Length: elfHeaderSize, New: encode(l.header)}
	return archive.Edited(content, slices.Concat([]archive.Edit{header}, holes, rest)), saved
}

func readLayout(content archive.Content) (*elfLayout, bool) {
	l := &elfLayout{content: content}
	h := &l.header
	if !l.decode(0, elfHeaderSize, h) || !isHostBinary(h) || h.Shstrndx >= h.Shnum ||
		!l.holds(h.Phoff, uint64(h.Phnum)*programHeaderSize) || !l.holds(h.Shoff, uint64(h.Shnum)*sectionHeaderSize) {
		return nil, false
	}
	l.segments, l.sections = make([]elf.Prog64, h.Phnum), make([]elf.Section64, h.Shnum)
	if !l.decode(h.Phoff, uint64(h.Phnum)*programHeaderSize, l.segments) || !l.decode(h.Shoff, uint64(h.Shnum)*sectionHeaderSize, l.sections) {
		return nil, false
	}
	for _, s := range l.sections {
		if takesSpace(s) && !l.holds(s.Off, s.Size) {
			return nil, false
		}
	}
	table := l.sections[h.Shstrndx]
	if table.Size > maxNameTable || slices.ContainsFunc(l.segments, func(p elf.Prog64) bool { return !l.holds(p.Off, p.Filesz) }) {
		return nil, false
	}
	l.names = make([]byte, table.Size)
	return l, l.decode(table.Off, table.Size, l.names)
}

// isHostBinary leaves out object files, and code for GPUs and eBPF, whose loaders read more than the segments.
func isHostBinary(h *elf.Header64) bool {
	return elf.Class(h.Ident[elf.EI_CLASS]) == elf.ELFCLASS64 && elf.Data(h.Ident[elf.EI_DATA]) == elf.ELFDATA2LSB &&
		(elf.Type(h.Type) == elf.ET_DYN || elf.Type(h.Type) == elf.ET_EXEC) &&
		(elf.Machine(h.Machine) == elf.EM_X86_64 || elf.Machine(h.Machine) == elf.EM_AARCH64) &&
		h.Phentsize == programHeaderSize && h.Shentsize == sectionHeaderSize && h.Phnum > 0 && h.Phoff >= elfHeaderSize
}

func (l *elfLayout) holds(offset, size uint64) bool {
	total := uint64(l.content.Size())
	return offset <= total && size <= total-offset
}

func (l *elfLayout) decode(offset, size uint64, into any) bool {
	return l.holds(offset, size) && binary.Read(io.NewSectionReader(l.content, int64(offset), int64(size)), binary.LittleEndian, into) == nil
}

func encode(value any) archive.Content {
	data, _ := binary.Append(nil, binary.LittleEndian, value) // fails only for a type of no fixed size
	return bytes.NewReader(data)
}

func (l *elfLayout) name(s elf.Section64) string {
	name, _, _ := bytes.Cut(l.names[min(int(s.Name), len(l.names)):], []byte{0})
	return string(name)
}

func takesSpace(s elf.Section64) bool {
	return s.Size > 0 && elf.SectionType(s.Type) != elf.SHT_NOBITS && elf.SectionType(s.Type) != elf.SHT_NULL
}

func isLoaded(s elf.Section64) bool { return elf.SectionFlag(s.Flags)&elf.SHF_ALLOC != 0 }

// choose marks the sections to drop, and adds up their size. That is zero for a file that must stay whole.
func (l *elfLayout) choose(drops func(string) bool) (dropped []bool, saved int64) {
	dropped = make([]bool, len(l.sections))
	for i, s := range l.sections {
		switch name := l.name(s); {
		case name == ".text" && !takesSpace(s): // a file of nothing but debug information
			return nil, 0
		case isLoaded(s) || !takesSpace(s) || i == int(l.header.Shstrndx):
		case drops(name):
			dropped[i], saved = true, saved+int64(s.Size)
		case !plainSection.MatchString(name):
			return nil, 0
		}
	}
	for i, s := range l.sections {
		if !dropped[i] && int(s.Link) < len(dropped) && dropped[s.Link] {
			return nil, 0
		}
	}
	return dropped, saved
}

func (l *elfLayout) loadedEnd() uint64 {
	end := l.header.Phoff + uint64(len(l.segments))*programHeaderSize
	for _, p := range l.segments {
		end = max(end, p.Off+p.Filesz)
	}
	for _, s := range l.sections {
		if isLoaded(s) && takesSpace(s) {
			end = max(end, s.Off+s.Size)
		}
	}
	return end
}

func (l *elfLayout) inFileOrder() (indexes []int) {
	for i, s := range l.sections {
		if takesSpace(s) {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(l.sections[a].Off, l.sections[b].Off) })
	return indexes
}

func (l *elfLayout) overlapsOthers(index int) bool {
	s := l.sections[index]
	overlaps := func(offset, size uint64) bool { return size > 0 && offset < s.Off+s.Size && s.Off < offset+size }
	for i, other := range l.sections {
		if i != index && takesSpace(other) && overlaps(other.Off, other.Size) {
			return true
		}
	}
	return overlaps(0, elfHeaderSize) || overlaps(l.header.Phoff, uint64(len(l.segments))*programHeaderSize) ||
		slices.ContainsFunc(l.segments, func(p elf.Prog64) bool { return overlaps(p.Off, p.Filesz) })
}

// tailIsAccountedFor says whether all that follows the loaded part is sections, their table and zeros between them.
func (l *elfLayout) tailIsAccountedFor(fixed uint64, tail []int) bool {
	parts := []elf.Section64{{Off: uint64(l.content.Size())}}
	if table := (elf.Section64{Off: l.header.Shoff, Size: uint64(len(l.sections)) * sectionHeaderSize}); table.Off+table.Size > fixed {
		parts = append(parts, table)
	}
	for _, i := range tail {
		parts = append(parts, l.sections[i])
	}
	slices.SortFunc(parts, func(a, b elf.Section64) int { return cmp.Compare(a.Off, b.Off) })
	at := fixed
	for _, part := range parts {
		if part.Off < at || part.Off-at > maxPadding || part.Addralign > maxPadding {
			return false
		}
		gap := make([]byte, part.Off-at)
		if !l.decode(at, part.Off-at, gap) || bytes.Count(gap, []byte{0}) != len(gap) {
			return false
		}
		at = part.Off + part.Size
	}
	return true
}

// repack gives the edits that replace all after fixed with the kept sections and a new section table.
func (l *elfLayout) repack(fixed uint64, tail []int, dropped []bool) []archive.Edit {
	size := l.content.Size()
	edits := []archive.Edit{{Offset: int64(fixed), Length: size - int64(fixed), New: archive.Zeros(0)}}
	at := fixed
	add := func(part archive.Content, alignment uint64) (offset uint64) {
		padding := (alignment - at%alignment) % alignment
		edits = append(edits, archive.Edit{Offset: size, New: archive.Zeros(padding)}, archive.Edit{Offset: size, New: part})
		offset = at + padding
		at = offset + uint64(part.Size())
		return offset
	}
	for _, i := range tail {
		if s := &l.sections[i]; !dropped[i] {
			s.Off = add(io.NewSectionReader(l.content, int64(s.Off), int64(s.Size)), max(1, s.Addralign))
		}
	}
	for i := range l.sections {
		if s := &l.sections[i]; dropped[i] {
			*s = elf.Section64{}
		} else if !takesSpace(*s) && !isLoaded(*s) {
			s.Off = min(s.Off, fixed)
		}
	}
	l.header.Shoff = add(encode(l.sections), 8)
	return edits
}
