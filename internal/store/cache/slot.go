package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

// maxSlots keeps every slot's name two digits long.
const maxSlots = 100

const slotsName = "work"

// Slot returns the empty folder parent/work/NN with the lowest free number. It is this process's
// until Close, which removes it.
func (c *Cache) Slot(ctx context.Context, parent string) (string, error) {
	for number := range maxSlots {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		name := fmt.Sprintf("%s/%02d", slotsName, number)
		lock := c.slotLock(parent, filepath.Base(name))
		free, err := lock.TryLock()
		if err != nil {
			return "", fmt.Errorf("locking a work folder: %w", err)
		}
		if !free {
			continue
		}
		if err := claim(parent, name); err != nil {
			return "", errors.Join(fmt.Errorf("making a work folder: %w", err), lock.Close())
		}
		c.OnClose(func() error { return errors.Join(release(parent, name), lock.Close()) })
		return filepath.Join(parent, name), nil
	}
	return "", fault.Outside("%d builds are using the cache in %s", maxSlots, c.Dir).
		WithFix("Wait for one to finish, or name another folder with the cache-dir option.")
}

// slotLock is the same file in processes that see the cache at different paths.
func (c *Cache) slotLock(parent, number string) *flock.Flock {
	return flock.New(filepath.Join(c.Dir, "locks", "slot-"+hashed(strings.TrimPrefix(parent, c.Dir+"/"))+"-"+number))
}

// Scratch returns a new empty folder that lasts until Close. All of a process's share one slot.
func (c *Cache) Scratch(ctx context.Context) (string, error) {
	c.scratch.Lock()
	defer c.scratch.Unlock()
	if c.scratch.slot == "" {
		parent, err := c.Store(ctx, "scratch")
		if err != nil {
			return "", err
		}
		if c.scratch.slot, err = c.Slot(ctx, parent); err != nil {
			return "", err
		}
	}
	c.scratch.count++
	dir := filepath.Join(c.scratch.slot, strconv.Itoa(c.scratch.count))
	return dir, os.Mkdir(dir, 0o755)
}

// claim and release stay inside parent, where code that ran in a build may have left links.
func claim(parent, name string) error {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(parent)
	if err != nil {
		return err
	}
	defer root.Close()
	if info, err := root.Lstat(filepath.Dir(name)); err == nil && !info.IsDir() {
		if err := root.Remove(filepath.Dir(name)); err != nil {
			return err
		}
	}
	if err := removeIn(root, name); err != nil {
		return err
	}
	return root.MkdirAll(name, 0o755)
}

func release(parent, name string) error {
	root, err := os.OpenRoot(parent)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return removeIn(root, name)
}
