package sandbox

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/sparkpack/sparkpack/internal/store/cache"
)

// scratch hands out containers' folders from a cache slot, so that a killed run's are wiped later.
type scratch struct {
	cache *cache.Cache
	mutex sync.Mutex
	slot  string
}

func (s *scratch) make(ctx context.Context) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.slot == "" {
		parent, err := s.cache.Store(ctx, "containers")
		if err == nil {
			s.slot, err = s.cache.Slot(ctx, parent)
		}
		if err != nil {
			return "", err
		}
		s.cache.OnClose(func() error {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			s.slot = ""
			return nil
		})
	}
	dir, err := os.MkdirTemp(s.slot, "")
	if err != nil {
		return "", fmt.Errorf("making a container's folder: %w", err)
	}
	return dir, nil
}
