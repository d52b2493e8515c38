package sandbox

import (
	"bytes"
	"os"

	"github.com/moby/sys/user"
)

// account is the user that commands run as.
type account struct {
	identity
	groups []int
	// forRoot is true when the image names no user but root.
	forRoot bool
}

// imageUser is the image's own user, or Spark's usual ID where that would be root.
func imageUser(root *os.Root, userSpec string) account {
	passwd, _ := root.ReadFile("etc/passwd")
	groups, _ := root.ReadFile("etc/group")
	found, err := user.GetExecUser(userSpec, nil, bytes.NewReader(passwd), bytes.NewReader(groups))
	if err != nil || found.Uid == 0 {
		return account{identity{185, 185}, []int{185}, true}
	}
	return account{identity{found.Uid, found.Gid}, append(found.Sgids, found.Gid), false}
}
