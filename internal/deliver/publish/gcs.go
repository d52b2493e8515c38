package publish

import (
	"context"
	"io/fs"
	"os"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
)

// openGCS finds the credentials itself: without any, gocloud's opener prints to standard output and carries on.
func openGCS(ctx context.Context, at location) (store, error) {
	client := gcp.NewAnonymousHTTPClient(gcp.DefaultTransport())
	if os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		credentials, err := gcp.DefaultCredentials(ctx)
		if err != nil {
			return nil, classified{err, fs.ErrPermission}
		}
		if client, err = gcp.NewHTTPClient(gcp.DefaultTransport(), credentials.TokenSource); err != nil {
			return nil, err
		}
	}
	b, err := gcsblob.OpenBucket(ctx, client, at.Host, nil)
	var sdk *storage.Client
	if err == nil && b.As(&sdk) {
		sdk.SetRetry(storage.WithMaxAttempts(3)) // its default is to try for ever
	}
	return bucket{Bucket: b, root: "gs://" + at.Host}, err
}
