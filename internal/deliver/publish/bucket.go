package publish

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"mime"
	"net"
	"net/http"
	"path"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
)

// bucket is an object store.
type bucket struct {
	*blob.Bucket
	root string
	// beforeWrite adjusts the SDK's own request. It may be nil.
	beforeWrite func(as func(any) bool) error
}

func key(name string) string { return strings.TrimPrefix(name, "/") }

func (b bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	r, err := b.NewReader(ctx, key(name), nil)
	if err != nil {
		return nil, bucketError(err)
	}
	return r, nil
}

func (b bucket) create(ctx context.Context, name string, content io.Reader) error {
	options := &blob.WriterOptions{
		IfNotExist:  true,
		ContentType: cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream"),
		BeforeWrite: b.beforeWrite,
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w, err := b.NewWriter(ctx, key(name), options)
	if err != nil {
		return bucketError(err)
	}
	if _, err = io.Copy(w, content); err != nil {
		abandon() // or Close would commit what has been written so far
	}
	return bucketError(cmp.Or(err, w.Close()))
}

func (b bucket) sparkRoot() string { return b.root }

var bucketErrors = map[gcerrors.ErrorCode]error{
	gcerrors.NotFound:           fs.ErrNotExist,
	gcerrors.FailedPrecondition: fs.ErrExist,
}

var statusErrors = map[int]error{
	http.StatusUnauthorized: fs.ErrPermission,
	http.StatusForbidden:    fs.ErrPermission,
	http.StatusNotFound:     fs.ErrNotExist,
}

// bucketError looks at the HTTP status first: gocloud takes some refusals, and an unknown host, for a missing object.
func bucketError(err error) error {
	var (
		amazon interface{ HTTPStatusCode() int }
		azure  *azcore.ResponseError
		google *googleapi.Error
		status int
	)
	switch {
	case errors.As(err, new(*net.DNSError)):
		return err
	case errors.As(err, &amazon):
		status = amazon.HTTPStatusCode()
	case errors.As(err, &azure):
		status = azure.StatusCode
	case errors.As(err, &google):
		status = google.Code
	}
	if kind := cmp.Or(statusErrors[status], bucketErrors[gcerrors.Code(err)]); kind != nil {
		return classified{err, kind}
	}
	return err
}

// classified makes a service's error match one of package fs, and keeps the service's words.
type classified struct{ cause, kind error }

func (c classified) Error() string        { return c.cause.Error() }
func (c classified) Is(target error) bool { return target == c.kind }
