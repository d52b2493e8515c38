package image

import (
	"testing"
	"time"
)

// Hurry shortens the waits for a silent or failing registry.
func Hurry(t *testing.T) {
	stall, backoff := stallLimit, retries
	t.Cleanup(func() { stallLimit, retries = stall, backoff })
	stallLimit, retries.Duration = time.Second, time.Millisecond
}
