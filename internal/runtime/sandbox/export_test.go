package sandbox

// Unshare makes an engine copy files, as it does when its bind mounts cannot serve.
func Unshare(box Sandbox) { box.(*engine).unshared.Store(true) }

// Unshared reports whether an engine has given up on bind mounts.
func Unshared(box Sandbox) bool {
	e, isEngine := box.(*engine)
	return isEngine && e.unshared.Load()
}
