package jars

import (
	"testing"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

func TestALockThatLostItsOnlyJarIsRefused(t *testing.T) {
	_, err := Resolve(t.Context(), Request{Coordinates: []string{"org.example:only:1"}, Locked: true})
	if fault.ExitStatus(err) != 2 || fault.All(err)[0].Package != "org.example:only:1" {
		t.Error(err)
	}
}
