package cache

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const privatePattern = "sparkpack-private-*"

// Private gives an empty folder for logins, outside the cache, and the function that removes it.
// If this process is killed, the next one to open a cache removes it.
func Private() (dir string, remove func() error, err error) {
	if dir, err = os.MkdirTemp("", privatePattern); err != nil {
		return "", nil, err
	}
	lock := lockFolder(dir)
	if err := lock.Lock(); err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, func() error { return errors.Join(RemoveAll(dir), lock.Close()) }, nil
}

func lockFolder(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// removeLeftovers deletes the private folders and work folders of processes that were killed. Both can hold logins.
func (c *Cache) removeLeftovers() {
	private, _ := filepath.Glob(filepath.Join(os.TempDir(), privatePattern))
	for _, dir := range private {
		// An empty one may be new, and not locked yet.
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			ifIdle(lockFolder(dir), func() error { return RemoveAll(dir) })
		}
	}
	stores, _ := os.ReadDir(filepath.Join(c.Dir, storeKind))
	for _, store := range stores {
		parent := filepath.Join(c.Dir, storeKind, store.Name())
		slots, _ := os.ReadDir(filepath.Join(parent, slotsName))
		for _, slot := range slots {
			name := filepath.Join(slotsName, slot.Name())
			ifIdle(c.slotLock(parent, slot.Name()), func() error { return release(parent, name) })
		}
	}
}

// ifIdle tidies up if nobody holds the lock. What cannot be removed now is tried again by the next run.
func ifIdle(lock *flock.Flock, tidy func() error) {
	if idle, _ := lock.TryLock(); idle {
		defer lock.Close()
		_ = tidy()
	}
}
