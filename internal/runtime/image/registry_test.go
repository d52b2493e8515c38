package image_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/sparkpack/sparkpack/internal/record/fault"
	"github.com/sparkpack/sparkpack/internal/record/progress"
	"github.com/sparkpack/sparkpack/internal/runtime/image"
	"github.com/sparkpack/sparkpack/internal/testenv"
)

type registry struct{ *testenv.Registry }

func newRegistry(t *testing.T) registry { return registry{testenv.NewRegistry(t)} }

func (r registry) pushIndex(t *testing.T, dir string) string {
	ref := r.Host + "/spark:all"
	check(t, remote.WriteIndex(must(name.ParseReference(ref)), must(layout.ImageIndexFromPath(dir)), remote.WithAuthFromKeychain(authn.DefaultKeychain)))
	return ref
}

func TestARegistryNeedsItsLoginAndAPinnedImageNeedsNoNetwork(t *testing.T) {
	server := newRegistry(t)
	local := sample(t).Write(t, t.TempDir())
	req := request(t, server.pushIndex(t, strings.TrimPrefix(local, "oci:")))
	expectFiles(t, req, sampleFiles)
	first := must(image.Find(t.Context(), req))
	if want := must(content(local).Digest()).String(); first.Digest != want {
		t.Errorf("the digest is %s, not the platform's %s", first.Digest, want)
	}

	// The tag moves. A lock keeps the old image, even in a new cache.
	server.pushIndex(t, strings.TrimPrefix(testenv.Recipe{}.Write(t, t.TempDir()), "oci:"))
	if must(image.Find(t.Context(), req)).Digest == first.Digest {
		t.Error("a warm cache hides that the tag has moved")
	}
	locked := request(t, req.Ref)
	locked.Digest = first.Digest
	expectFiles(t, locked, sampleFiles)

	_, err := image.Find(t.Context(), request(t, server.Host+"/spark:absent"))
	expectFault(t, err, fault.KindInput, "has no image")
	t.Setenv("DOCKER_CONFIG", testenv.Files(t, map[string]string{"config.json": "{}"}))
	_, err = image.Find(t.Context(), request(t, req.Ref))
	expectFault(t, err, fault.KindInput, "docker login "+server.Host)

	server.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("the registry was asked") })
	req.Digest, req.Platform = first.Digest, first.Platform
	if img, err := image.Find(t.Context(), req); err != nil || img.Config.Config.User != "185" {
		t.Error(img, err)
	}
}

type misbehaviour func(w http.ResponseWriter, r *http.Request, body []byte)

func refuse(status int) misbehaviour {
	return func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.WriteHeader(status) }
}

func sendHalf(w http.ResponseWriter, _ *http.Request, body []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body[:len(body)/2])
	w.(http.Flusher).Flush()
}

func stallMidway(w http.ResponseWriter, r *http.Request, body []byte) {
	sendHalf(w, r, body)
	<-r.Context().Done()
}

func silence(_ http.ResponseWriter, r *http.Request, _ []byte) { <-r.Context().Done() }

func flipAByte(w http.ResponseWriter, _ *http.Request, body []byte) {
	body[len(body)-1] ^= 1
	_, _ = w.Write(body)
}

// misbehave has the first few requests for a path answered badly.
func (r registry) misbehave(path string, times int64, badly misbehaviour) {
	var seen atomic.Int64
	r.Intercept(func(w http.ResponseWriter, req *http.Request, proper http.Handler) {
		if !strings.Contains(req.URL.Path, path) || seen.Add(1) > times {
			proper.ServeHTTP(w, req)
			return
		}
		whole := httptest.NewRecorder()
		req.Header.Del("Range")
		proper.ServeHTTP(whole, req)
		badly(w, req, whole.Body.Bytes())
	})
}

func TestRegistryFaultsEndInTheRightFilesOrAClearError(t *testing.T) {
	image.Hurry(t)
	server, recipe := newRegistry(t), sample(t)
	ref := server.Push(t, recipe.Write(t, t.TempDir()))
	layer := recipe.Layers[2].Blob.Digest.String()
	const always = 1 << 30
	for _, c := range []struct {
		name, path string
		times      int64
		badly      misbehaviour
		words      string
	}{
		{"429", "/manifests/", 3, refuse(429), ""},
		{"503", layer, 3, refuse(503), ""},
		{"cut", layer, 1, sendHalf, ""},
		{"stalled", layer, 1, stallMidway, ""},
		{"silent", "/manifests/", 1, silence, ""},
		{"429", "/manifests/", always, refuse(429), "limiting requests"},
		{"500", layer, always, refuse(500), "layer 3 of 3"},
		{"cut", layer, always, sendHalf, "unexpected EOF"},
		{"wrong layer", layer, always, flipAByte, "layer 3 of 3"},
		{"wrong manifest", "/manifests/sha256", always, flipAByte, "does not match"},
	} {
		t.Run(fmt.Sprint(c.name, " lasts=", c.times == always), func(t *testing.T) {
			req := request(t, ref)
			if server.misbehave(c.path, c.times, c.badly); c.words != "" {
				_, err := unpack(t, req)
				expectFault(t, err, fault.KindOutside, c.words)
				server.Intercept(nil)
			}
			expectFiles(t, req, sampleFiles)
		})
	}
}

func TestCancellingStopsADownload(t *testing.T) {
	server, recipe := newRegistry(t), sample(t)
	req := request(t, server.Push(t, recipe.Write(t, t.TempDir())))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.misbehave(recipe.Layers[2].Blob.Digest.String(), 1, func(w http.ResponseWriter, r *http.Request, body []byte) {
		cancel()
		stallMidway(w, r, body)
	})
	if _, err := must(image.Find(ctx, req)).Unpack(ctx, t.TempDir(), progress.Silent{}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}
