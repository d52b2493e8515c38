//go:build slow

package sandbox_test

func init() { isolated = append(isolated, "podman") }
