package publish

import (
	"cmp"
	"context"
	"os"

	"gocloud.dev/blob/s3blob"
)

func openS3(ctx context.Context, at location) (store, error) {
	u, query := *at.URL, at.Query()
	if cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")) != "" {
		// Compatible stores seldom have a host name for each bucket, or a region.
		if !query.Has("use_path_style") {
			query.Set("use_path_style", "true")
		}
		if cmp.Or(query.Get("region"), query.Get("profile"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), os.Getenv("AWS_PROFILE")) == "" {
			query.Set("region", "us-east-1")
		}
	}
	query.Set("response_checksum_validation", "when_required") // shipped files are held to their sha256 anyway
	u.RawQuery = query.Encode()
	b, err := new(s3blob.URLOpener).OpenBucketURL(ctx, &u)
	return bucket{Bucket: b, root: "s3a://" + at.Host}, err
}
