package image

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
)

const (
	pinKind = "image-pins"
	pinName = "pin.json"
)

// pin is what a manifest's or an index's digest comes to for one platform. It never changes.
type pin struct {
	Digest string
	Config *v1.ConfigFile
}

var retries = remote.Backoff{Duration: 500 * time.Millisecond, Factor: 2.5, Jitter: 0.2, Steps: 5}

func fromRegistry(ctx context.Context, req Request) (*Image, error) {
	ref, err := parseRef(req.Ref)
	if err != nil {
		return nil, err
	}
	puller, err := remote.NewPuller(
		remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(resumingTransport{}),
		remote.WithRetryBackoff(retries),
		remote.WithRetryPredicate(worthRetrying),
	)
	if err != nil {
		return nil, err
	}
	source := registry{req, ref, puller}
	pinned, err := source.pin(ctx)
	if err != nil {
		return nil, source.explain(err)
	}
	exact := ref.Context().Digest(pinned.Digest)
	fetch := func(ctx context.Context, _ progress.Stage) (v1.Image, error) {
		found, err := puller.Get(ctx, exact)
		if err != nil {
			return nil, source.explain(err)
		}
		return found.Image()
	}
	return &Image{Digest: pinned.Digest, Config: pinned.Config, PullRef: exact.Name(), fetch: fetch}, nil
}

func parseRef(text string) (name.Reference, error) {
	// A mistyped local image must not be looked for on the network.
	if strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") || strings.HasSuffix(text, ".tar") {
		return nil, fault.Input("the image %q looks like a path", text).
			WithFix("Write oci:%s for an OCI layout, or docker-archive:%s for what `docker save` wrote.", text, text)
	}
	ref, err := name.ParseReference(strings.TrimPrefix(text, "docker://"))
	if err != nil || strings.Contains(strings.TrimPrefix(text, "docker://"), "://") {
		return nil, fault.Input("%q is not an image reference", text).
			WithFix("Write REGISTRY/NAME:TAG in lower case and without https://, oci:DIR, docker-archive:FILE, docker-daemon:REF or host.")
	}
	return ref, nil
}

type registry struct {
	req    Request
	ref    name.Reference
	puller *remote.Puller
}

func (r registry) pin(ctx context.Context) (pin, error) {
	digest, err := r.topDigest(ctx)
	if err != nil {
		return pin{}, err
	}
	pinned, err := r.remember(ctx, digest, r.req.Platform, func(string) (pin, error) { return r.resolve(ctx, digest) })
	if err != nil {
		return pin{}, err
	}
	// A later build may come with a lock that names the platform's own digest, and with no network.
	for _, platform := range []string{"", platformName(pinned.Config.Platform())} {
		if _, err := r.remember(ctx, pinned.Digest, platform, func(string) (pin, error) { return pinned, nil }); err != nil {
			return pin{}, err
		}
	}
	return pinned, nil
}

// topDigest asks with HEAD where it can, which registries do not count as a pull.
func (r registry) topDigest(ctx context.Context) (string, error) {
	if r.req.Digest != "" {
		return r.req.Digest, nil
	}
	if exact, ok := r.ref.(name.Digest); ok {
		return exact.DigestStr(), nil
	}
	head, err := r.puller.Head(ctx, r.ref)
	if err == nil {
		return head.Digest.String(), nil
	}
	if worthRetrying(err) {
		return "", err // it has been retried already
	}
	found, err := r.puller.Get(ctx, r.ref)
	if err != nil {
		return "", err
	}
	return found.Digest.String(), nil
}

func (r registry) remember(ctx context.Context, digest, platform string, find func(dir string) (pin, error)) (pin, error) {
	_, pinned, err := cached(ctx, r.req.Cache, pinKind, digest+" "+platform, pinName, find)
	return pinned, err
}

func (r registry) resolve(ctx context.Context, digest string) (pin, error) {
	found, err := r.puller.Get(ctx, r.ref.Context().Digest(digest))
	if err != nil {
		return pin{}, err
	}
	if found.MediaType.IsIndex() {
		child, err := r.chooseChild(found)
		if err != nil {
			return pin{}, err
		}
		return r.resolve(ctx, child)
	}
	content, err := found.Image()
	if err != nil {
		return pin{}, err
	}
	img, err := describe(content, digest)
	if err != nil {
		return pin{}, err
	}
	return pin{digest, img.Config}, nil
}

// chooseChild reads the index alone: fetching each platform's manifest would count as a pull.
func (r registry) chooseChild(found *remote.Descriptor) (string, error) {
	var index v1.IndexManifest
	if err := json.Unmarshal(found.Manifest, &index); err != nil {
		return "", err
	}
	var children []candidate
	for _, child := range index.Manifests {
		if child.Platform == nil && len(index.Manifests) == 1 {
			return child.Digest.String(), nil
		}
		if child.Platform != nil && child.Platform.OS != "unknown" {
			children = append(children, candidate{digest: child.Digest.String(), platform: platformName(child.Platform)})
		}
	}
	chosen, err := chooseImage(children, r.req)
	return chosen.digest, err
}

func (r registry) explain(err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || errors.Is(err, context.Canceled) {
		return err
	}
	host := r.ref.Context().RegistryStr()
	status := 0
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		status = refusal.StatusCode
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.Input("%s refuses access to %s: the image does not exist, or it needs a login", host, r.req.Ref).
			WithFix("Check the name, and log in with `docker login %s`.", host)
	case status == http.StatusNotFound && r.req.Digest != "":
		return fault.Input("%s no longer has %s, which the lock pins for %s", host, r.req.Digest, r.req.Ref).WithFix(refreshLock)
	case status == http.StatusNotFound:
		return fault.Input("%s has no image %s", host, r.req.Ref).WithFix("Check the image's name and tag.")
	case status == http.StatusTooManyRequests:
		return fault.Outside("%s is limiting requests for %s (HTTP 429)", host, r.req.Ref).
			WithFix("Try again later, or log in with `docker login %s` for a higher limit.", host)
	}
	return fault.Outside("cannot fetch the image %s: %w", r.req.Ref, err).
		WithFix("Check the network and HTTPS_PROXY, and try again. SSL_CERT_FILE names a private certificate authority.")
}
