package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// nssWrappers are where images keep nss_wrapper. Apache's and Bitnami's entrypoints use it to name
// an executor's arbitrary user ID, but a CI job in those images does not pass through them.
var nssWrappers = []string{"libnss_wrapper.so", "/opt/bitnami/common/lib/libnss_wrapper.so"}

// nameUser gives env with the variables that lend a nameless user an entry in /etc/passwd, kept in
// dir. Where there is no need or no means, it gives env as it is.
func nameUser(ctx context.Context, env []string, dir string) ([]string, error) {
	named := func(env []string) bool {
		cmd := detached(ctx, "id", "-un") // which, unlike os/user, asks LDAP and the like too
		cmd.Env = env
		return cmd.Run() == nil
	}
	if named(env) {
		return env, nil
	}
	passwd := filepath.Join(dir, ".passwd")
	if err := os.WriteFile(passwd, []byte(identity{os.Geteuid(), os.Getegid()}.passwdEntry()), 0o644); err != nil {
		return nil, fmt.Errorf("naming the user: %w", err)
	}
	for _, library := range nssWrappers {
		wrapped := slices.Concat(env, []string{"LD_PRELOAD=" + library, "NSS_WRAPPER_PASSWD=" + passwd, "NSS_WRAPPER_GROUP=/etc/group"})
		if named(wrapped) {
			return wrapped, nil
		}
	}
	return env, nil
}
