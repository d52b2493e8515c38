package audit

import (
	"bytes"
	"debug/elf"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Binary is a program or a shared library.
type Binary struct {
	Member
	Platform string // such as linux/arm64, or macOS
	// The rest is set for Linux binaries.
	Needed   []string
	Versions map[string][]string // the symbol versions that it needs of each library
	Search   []string            // RPATH or RUNPATH
}

var cpus = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_386: "386", elf.EM_ARM: "arm",
	elf.EM_PPC64: "ppc64", elf.EM_S390: "s390x", elf.EM_RISCV: "riscv64", elf.EM_LOONGARCH: "loong64",
}

// readBinary describes a file that starts with head, or gives nil for data, object files and GPU code.
func readBinary(m Member, head []byte, content io.ReaderAt) *Binary {
	switch {
	case len(head) < 8:
		return nil
	case bytes.HasPrefix(head, []byte(elf.ELFMAG)):
		return readELF(m, content)
	case bytes.HasPrefix(head, []byte("\xcf\xfa\xed\xfe")),
		// A universal binary has the magic number of a Java class, then a small count where that has its version.
		bytes.HasPrefix(head, []byte("\xca\xfe\xba\xbe\x00\x00\x00")) && head[7] < 20:
		return &Binary{Member: m, Platform: "macOS"}
	case bytes.HasPrefix(head, []byte("MZ")) && path.Ext(m.Name) == ".pyd":
		return &Binary{Member: m, Platform: "Windows"}
	}
	return nil
}

func readELF(m Member, content io.ReaderAt) *Binary {
	file, err := elf.NewFile(content)
	if err != nil || cpus[file.Machine] == "" || file.Type != elf.ET_DYN && file.Type != elf.ET_EXEC {
		return nil
	}
	b := &Binary{Member: m, Platform: "linux/" + cpus[file.Machine], Versions: map[string][]string{}}
	// A file without these tables needs nothing, and the import itself shows up a damaged one.
	b.Needed, _ = file.ImportedLibraries()
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := file.DynString(tag)
		for _, list := range lists {
			b.Search = append(b.Search, strings.Split(list, ":")...)
		}
	}
	needs, _ := file.DynamicVersionNeeds()
	for _, need := range needs {
		for _, version := range need.Needs {
			b.Versions[need.Name] = append(b.Versions[need.Name], version.Dep)
		}
	}
	switch {
	case file.OSABI != elf.ELFOSABI_NONE && file.OSABI != elf.ELFOSABI_LINUX:
		b.Platform = strings.TrimPrefix(file.OSABI.String(), "ELFOSABI_")
	case slices.ContainsFunc(b.Needed, func(lib string) bool { return strings.HasPrefix(lib, "libc.musl") || lib == "libc.so" }):
		b.Platform += " with musl"
	}
	return b
}

func isSharedLibrary(name string) bool {
	return strings.HasSuffix(name, ".so") || strings.Contains(path.Base(name), ".so.")
}

var extensionSuffix = regexp.MustCompile(`(?:\.(?:cpython-[\w-]+|abi3)\.so|(?:\.cp\d+-\w+)?\.pyd)$`)

// isExtension reports whether the file's name makes it a Python module.
func (b *Binary) isExtension() bool { return extensionSuffix.MatchString(b.Name) }

// isCode reports whether the file is where libraries and programs are looked for, unlike a tool that a package carries.
func (b *Binary) isCode() bool {
	return b.isExtension() || isSharedLibrary(b.Name) || path.Ext(b.Name) == ".dylib" || path.Dir(b.Name) == "bin"
}
