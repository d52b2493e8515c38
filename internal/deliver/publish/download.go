package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/sparkpack/sparkpack/internal/deliver/output"
	"github.com/sparkpack/sparkpack/internal/deliver/snippet"
	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/source/textfile"
)

// ReadManifest reads a release's manifest. Besides the stores' URLs it takes a web address, signed or not.
func ReadManifest(ctx context.Context, url string) (*manifest.Manifest, error) {
	ctx, meter := newMeter(ctx, progress.Silent{}, 0)
	defer meter.stop()
	if strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://") {
		return readFromWeb(ctx, url)
	}
	_, place, m, err := openRelease(ctx, url)
	if err != nil {
		return nil, err
	}
	return m, place.Close()
}

// Download turns a release back into an output folder, in dir. It has a manifest only once it has every file.
func Download(ctx context.Context, releaseURL, dir string, stage progress.Stage) error {
	ctx, meter := newMeter(ctx, stage, 0)
	defer meter.stop()
	from, place, m, err := openRelease(ctx, releaseURL)
	if err != nil {
		return err
	}
	defer place.Close()
	meter.total = m.Size()
	return from.explain(ctx, "download", download(ctx, place, withoutURLs(m), dir, meter))
}

func download(ctx context.Context, place backend, m *manifest.Manifest, dir string, meter *meter) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	err := each(ctx, m.Files, func(ctx context.Context, file manifest.File) error { return place.fetch(ctx, m, file, dir, meter) })
	if err != nil {
		return err
	}
	for _, name := range records {
		data, err := place.document(ctx, name)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), data, 0o644)
		}
		if ignore(fs.ErrNotExist, err) != nil {
			return err
		}
	}
	if err := snippet.Write(dir, m); err != nil {
		return err
	}
	data, err := m.Encode()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, manifest.FileName), data, 0o644); err != nil {
		return err
	}
	return output.WriteSums(dir, m)
}

func openRelease(ctx context.Context, url string) (location, backend, *manifest.Manifest, error) {
	from, err := parse(url)
	if err != nil {
		return from, nil, nil, err
	}
	place, err := from.open(ctx)
	if err != nil {
		return from, nil, nil, from.explain(ctx, "read", err)
	}
	data, err := place.document(ctx, manifest.FileName)
	if errors.Is(err, fs.ErrNotExist) {
		err = noRelease(from.String())
	}
	var m *manifest.Manifest
	if err == nil {
		m, err = manifest.Parse(from.String(), data)
	}
	if err != nil {
		_ = place.Close() // the failure to read is the one to report
		return from, nil, nil, from.explain(ctx, "read", err)
	}
	return from, place, m, nil
}

func noRelease(where string) error {
	return fault.Input("there is no release at %s: %w", where, fs.ErrNotExist).WithFix("use the URL that `sparkpack publish` printed")
}

func readFromWeb(ctx context.Context, address string) (*manifest.Manifest, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fault.Input("the manifest's web address is not a valid URL")
	}
	from := location{&url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}}
	var data []byte
	err = retry(ctx, func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return errors.Unwrap(err) // the outer error repeats the URL, with its user name
		}
		defer response.Body.Close()
		switch response.StatusCode {
		case http.StatusOK:
			data, err = readDocument(response.Body)
			return err
		case http.StatusNotFound:
			return noRelease(from.String())
		case http.StatusUnauthorized, http.StatusForbidden:
			return fmt.Errorf("%s: %w", response.Status, fs.ErrPermission)
		}
		return errors.New(response.Status)
	})
	if err != nil {
		return nil, from.explain(ctx, "read", err)
	}
	return manifest.Parse(from.String(), data)
}

func readDocument(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, textfile.MaxSize+1))
	if len(data) > textfile.MaxSize {
		return nil, fault.Input("a release's manifest or report is larger than the limit of %d MiB", textfile.MaxSize>>20)
	}
	return data, err
}

// save writes a shipped file into dir, and leaves nothing there if its bytes are wrong.
func save(source io.Reader, file manifest.File, dir string, meter *meter) error {
	path := filepath.Join(dir, file.Name)
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode(file.Name))
	if err != nil {
		return err
	}
	_, err = io.Copy(out, meter.verifying("received", source, file))
	if err = errors.Join(err, out.Close()); err != nil {
		_ = os.Remove(path) // the failure to copy is the one to report
	}
	return err
}
