package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mholt/archiver/v4"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/store/archive"
)

var then = time.Date(2020, 2, 2, 2, 2, 2, 0, time.UTC)

// tarOf makes a tar as another tool would. A regular file holds its own name.
func tarOf(t testing.TB, headers ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, header := range headers {
		header.ModTime = then
		if header.Typeflag == 0 {
			header.Size = int64(len(header.Name))
		}
		must(t, w.WriteHeader(&header))
		_, err := io.WriteString(w, header.Name[:header.Size])
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

func compressed(t testing.TB, format archiver.Compression, plain []byte) []byte {
	var data bytes.Buffer
	w, err := format.OpenWriter(&data)
	must(t, err)
	_, err = w.Write(plain)
	must(t, errors.Join(err, w.Close()))
	return data.Bytes()
}

func zipOf(t testing.TB) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, member := range []struct {
		name, text string
		mode       fs.FileMode
	}{{"bin/tool", "./bin/tool", 0o755}, {"bin/link", "tool", fs.ModeSymlink | 0o777}} {
		header := &zip.FileHeader{Name: member.name, Modified: then}
		header.SetMode(member.mode)
		file, err := w.CreateHeader(header)
		must(t, err)
		_, err = io.WriteString(file, member.text)
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

func saved(t testing.TB, data []byte) string {
	file := filepath.Join(t.TempDir(), "misnamed.rar")
	must(t, os.WriteFile(file, data, 0o644))
	return file
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if fault.ExitStatus(err) != int(fault.KindInput) || !strings.Contains(err.Error(), cause) {
		t.Errorf("want an input error that says %q, got %v", cause, err)
	}
}

func ignore(archive.Entry) error { return nil }

func TestEveryKindIsIdentifiedByContentWalkedAndExtracted(t *testing.T) {
	plain := tarOf(t, tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./bin/tool", Mode: 0o755},
		tar.Header{Name: "./bin/link", Typeflag: tar.TypeSymlink, Linkname: "tool"})
	for _, c := range []struct {
		kind string
		data []byte
	}{
		{"tar", plain},
		{"tar.gz", compressed(t, archiver.Gz{}, plain)},
		{"tar.gz", slices.Concat(compressed(t, archiver.Gz{}, plain[:700]), compressed(t, archiver.Gz{}, plain[700:]))},
		{"tar.gz", slices.Concat(compressed(t, archiver.Gz{}, plain), make([]byte, 512))},
		{"tar.zst", compressed(t, archiver.Zstd{}, plain)},
		{"tar.bz2", compressed(t, archiver.Bz2{}, plain)},
		{"tar.xz", compressed(t, archiver.Xz{}, plain)},
		{"zip", zipOf(t)},
		{"zip", append([]byte("#!/usr/bin/env python3\n"), zipOf(t)...)},
	} {
		file := saved(t, c.data)
		if kind, err := archive.Identify(file); kind != c.kind {
			t.Errorf("%s identified as %q: %v", c.kind, kind, err)
		}
		seen := map[string]string{}
		must(t, archive.Walk(t.Context(), file, func(entry archive.Entry) error {
			text, err := io.ReadAll(io.NewSectionReader(entry.Content, 0, entry.Size))
			seen[entry.Name] = entry.Link + string(text)
			return err
		}))
		if !maps.Equal(seen, map[string]string{"bin/tool": "./bin/tool", "bin/link": "tool"}) {
			t.Errorf("%s: saw %q", c.kind, seen)
		}
		dir := t.TempDir()
		must(t, archive.Extract(t.Context(), file, dir))
		if info, err := os.Stat(filepath.Join(dir, "bin/link")); err != nil || info.Mode()&0o100 == 0 || !info.ModTime().Equal(then) {
			t.Errorf("%s: extracted %v: %v", c.kind, info, err)
		}
	}
}

func TestWalkGivesALargeMemberWholeAndAHardLinkWithoutContent(t *testing.T) {
	text := strings.Repeat("x", 20<<20) + "end"
	var data bytes.Buffer
	must(t, writeTarGz(&data, regular("large", text), archive.Entry{Name: "same", Link: "large"}))
	var seen []string
	must(t, archive.Walk(t.Context(), saved(t, data.Bytes()), func(entry archive.Entry) error {
		if entry.Content == nil {
			seen = append(seen, "link to "+entry.Link)
			return nil
		}
		end := make([]byte, 3)
		_, err := entry.Content.ReadAt(end, entry.Size-3)
		seen = append(seen, string(end))
		return err
	}))
	if !slices.Equal(seen, []string{"end", "link to large"}) {
		t.Errorf("saw %q", seen)
	}
}

func TestExtractWritesNothingOutsideItsFolder(t *testing.T) {
	parent := t.TempDir()
	precious := filepath.Join(parent, "precious")
	must(t, os.WriteFile(precious, []byte("kept"), 0o644))
	for name, c := range map[string]struct {
		headers []tar.Header
		cause   string
	}{
		"dots":               {[]tar.Header{{Name: "../precious"}}, "leads out"},
		"through a link":     {[]tar.Header{{Name: "up", Typeflag: tar.TypeSymlink, Linkname: parent}, {Name: "up/precious"}}, "cannot be unpacked"},
		"hard link":          {[]tar.Header{{Name: "h", Typeflag: tar.TypeLink, Linkname: "../precious"}, {Name: "h"}}, "leads out"},
		"over a link":        {[]tar.Header{{Name: "l", Typeflag: tar.TypeSymlink, Linkname: precious}, {Name: "l"}}, ""},
		"absolute, like tar": {[]tar.Header{{Name: precious}}, ""},
	} {
		err := archive.Extract(t.Context(), saved(t, tarOf(t, c.headers...)), filepath.Join(parent, name))
		if c.cause == "" {
			must(t, err)
		} else {
			refused(t, err, c.cause)
		}
		if text, _ := os.ReadFile(precious); string(text) != "kept" {
			t.Fatalf("%s: the file outside now holds %q", name, text)
		}
	}
}

func TestDamagedAndForeignFilesAreBadInput(t *testing.T) {
	var good bytes.Buffer
	must(t, writeTarGz(&good, regular("file", prose(1<<20))))
	wrongSum := slices.Clone(good.Bytes())
	wrongSum[len(wrongSum)-6]++
	for _, c := range []struct {
		data  []byte
		cause string
	}{
		{good.Bytes()[:good.Len()/2], "is damaged"},
		{wrongSum, "is damaged"},
		{zipOf(t)[:60], "is damaged"},
		{[]byte("<html>404</html>"), "not a tar or zip"},
		{nil, "not a tar or zip"},
		{compressed(t, archiver.Gz{}, []byte("only text")), "not a tar or zip"},
	} {
		refused(t, archive.Walk(t.Context(), saved(t, c.data), ignore), c.cause)
		refused(t, archive.Extract(t.Context(), saved(t, c.data), t.TempDir()), c.cause)
	}
}

func TestArchivesPastTheLimitsAreRefusedBeforeTheyAreUnpacked(t *testing.T) {
	var hugeTar, hugeZip bytes.Buffer
	must(t, tar.NewWriter(&hugeTar).WriteHeader(&tar.Header{Name: "huge", Size: archive.MaxSize + 1, Format: tar.FormatGNU}))
	w := zip.NewWriter(&hugeZip)
	for _, name := range []string{"half", "other half"} {
		_, err := w.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: archive.MaxSize/2 + 1})
		must(t, err)
	}
	must(t, w.Close())
	for _, data := range [][]byte{hugeTar.Bytes(), hugeZip.Bytes()} {
		dir := t.TempDir()
		refused(t, archive.Extract(t.Context(), saved(t, data), dir), "limit of 50 GB")
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("unpacked %v", left)
		}
	}

	var budget archive.Budget
	for range archive.MaxEntries {
		must(t, budget.Spend("it", 0))
	}
	refused(t, budget.Spend("it", 0), "1000000 entries")
}

func TestWalkStopsForTheVisitorsErrorAndForCancellation(t *testing.T) {
	file := saved(t, tarOf(t, tar.Header{Name: "a"}, tar.Header{Name: "b"}))
	if err := archive.Walk(t.Context(), file, func(archive.Entry) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := archive.Walk(ctx, file, func(archive.Entry) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzWalkGivesOnlyLocalNames(f *testing.F) {
	f.Add(tarOf(f, tar.Header{Name: "/a/./b"}, tar.Header{Name: "c", Typeflag: tar.TypeLink, Linkname: "a/b"}))
	f.Add(zipOf(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		err := archive.Walk(t.Context(), saved(t, data), func(entry archive.Entry) error {
			if !filepath.IsLocal(entry.Name) {
				t.Errorf("gave %q", entry.Name)
			}
			return nil
		})
		if err != nil {
			refused(t, err, "")
		}
	})
}
