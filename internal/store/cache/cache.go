// Package cache keeps downloads and unpacked images between runs, safely for many processes at once.
//
// An entry is the folder KIND/NAME and, beside it, the record KIND/NAME.sparkpack. Only what has a
// record is ever deleted. Every guard is a file lock under locks/, so a killed process holds nothing.
package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// Cache is one process's handle on a cache folder. It is safe for several goroutines.
type Cache struct {
	Dir string

	mutex    sync.Mutex
	releases []func() error
	scratch  struct {
		sync.Mutex
		slot  string
		count int
	}
}

const (
	storeKind    = "stores"
	recordSuffix = ".sparkpack"
	lockPoll     = 20 * time.Millisecond
)

// Open makes the folder if need be. An empty dir means sparkpack in the user's cache folder.
func Open(dir string) (*Cache, error) {
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fault.Input("there is no folder for the cache: %w", err).WithFix("Name one with the cache-dir option.")
		}
		dir = filepath.Join(base, "sparkpack")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, "locks"), 0o700)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fault.Input("cannot use the cache folder: %w", err).WithFix("Name a writable folder with the cache-dir option.")
	}
	c := &Cache{Dir: dir}
	c.removeLeftovers()
	return c, nil
}

// Close releases what this process holds, newest first. The cache stays usable, and a Prune that
// follows may remove those entries too.
func (c *Cache) Close() error {
	c.mutex.Lock()
	releases := c.releases
	c.releases = nil
	c.mutex.Unlock()
	c.scratch.slot = ""

	var errs []error
	for _, release := range slices.Backward(releases) {
		errs = append(errs, release())
	}
	return errors.Join(errs...)
}

// OnClose has Close call release.
func (c *Cache) OnClose(release func() error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.releases = append(c.releases, release)
}

// Folder returns the entry for key, and has fill make it if it is absent, unfinished or damaged.
// fill gets the empty folder at its lasting path, which nobody else is given until fill succeeds.
// Files may be added later, but changing one that fill wrote counts as damage.
func (c *Cache) Folder(ctx context.Context, kind, key string, fill func(dir string) error) (string, error) {
	e := c.entry(kind, key)
	if err := c.hold(ctx, e); err != nil {
		return "", err
	}
	if e.whole() {
		return e.dir, nil
	}
	filling := flock.New(e.lock + ".fill")
	if _, err := filling.TryLockContext(ctx, lockPoll); err != nil {
		return "", fmt.Errorf("waiting for %s: %w", e.dir, err)
	}
	defer filling.Close()
	if e.whole() {
		return e.dir, nil
	}
	if err := e.fill(fill); err != nil {
		return "", errors.Join(err, e.remove())
	}
	return e.dir, nil
}

// Lookup returns the entry for key if it is there and whole.
func (c *Cache) Lookup(kind, key string) (string, bool) {
	e := c.entry(kind, key)
	if _, err := os.Stat(e.recordPath()); err != nil {
		return "", false
	}
	if c.hold(context.Background(), e) != nil || !e.whole() {
		return "", false
	}
	return e.dir, true
}

// Store returns a lasting folder that processes share and change, such as an installer's own cache.
func (c *Cache) Store(ctx context.Context, key string) (string, error) {
	e := c.entry(storeKind, key)
	if err := c.hold(ctx, e); err != nil {
		return "", err
	}
	if err := os.MkdirAll(e.dir, 0o755); err != nil {
		return "", fmt.Errorf("making a cache folder: %w", err)
	}
	file, err := os.OpenFile(e.recordPath(), os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return "", fmt.Errorf("recording a cache folder: %w", err)
	}
	return e.dir, file.Close()
}

// hold keeps Prune away from the entry until Close, and marks it used.
func (c *Cache) hold(ctx context.Context, e entry) error {
	use := flock.New(e.lock)
	if _, err := use.TryRLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("locking %s: %w", e.dir, err)
	}
	c.OnClose(use.Close)
	_ = os.Chtimes(e.recordPath(), time.Time{}, time.Now()) // a new entry has no record yet
	return nil
}

var plainKey = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,79}$`)

func (c *Cache) entry(kind, key string) entry {
	if !plainKey.MatchString(key) {
		key = hashed(key)
	}
	return entry{
		kind: kind,
		dir:  filepath.Join(c.Dir, kind, key),
		lock: filepath.Join(c.Dir, "locks", kind+"-"+key),
	}
}

func hashed(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}
