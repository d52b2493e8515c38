"""Added by sparkpack: makes this environment behave as if it had been installed and activated here.

Its files name the folder as /proc/self/fd/97, and the CA certificates as /proc/self/fd/98. This opens
both, and sets what activation would. It runs at every start of Python, where Spark takes stdout for
its protocol, so it never raises or prints there, and imports as little as it can.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

FOLDER_FD = 97
ROOTS_FD = 98
ANCHOR = b"/proc/self/fd/97"
# Tells the hook of a child process which variables were ours, and not the user's.
LEDGER = b"_SPARKPACK_SET"
NODE_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu
    "/etc/pki/tls/certs/ca-bundle.crt",  # Amazon Linux, Red Hat
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",  # SUSE
)
BEGIN, END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
TAIL = 48  # a certificate ends with its signature, so this much of its text tells it from any other

prefix = ""
held: "dict[int, os.stat_result]" = {}


def start(conda: bool, anchored: bool, folders: "list[bytes]", variables: "dict[bytes, bytes]") -> None:
    global prefix
    if prefix:  # a venv reads its .pth files twice
        return
    prefix = os.path.normpath(os.path.join(__file__, "../../../.."))
    attempt(activate, conda, folders, variables)
    attempt(compile_zipped_once)
    if anchored:
        attempt(hold_descriptors)
        attempt(pass_descriptors_on)
        attempt(keep_descriptors_open)
    if conda:
        attempt(load_cxx_runtime)


def attempt(step: "Callable[..., None]", *args: object) -> None:
    try:
        step(*args)
    except Exception:  # the job may not need this step, and nothing may be said here
        return


def activate(conda: bool, folders: "list[bytes]", variables: "dict[bytes, bytes]") -> None:
    environ, here = os.environb, os.fsencode(prefix)
    outer_folders, *outer_pairs = environ.get(LEDGER, b"").split(b"\x1e")
    for pair in outer_pairs:
        name, _, value = pair.partition(b"=")
        if environ.get(name) == value:
            del environ[name]

    ours = {name: value.replace(ANCHOR, here) for name, value in variables.items() if name not in environ}
    ours[b"CONDA_PREFIX" if conda else b"VIRTUAL_ENV"] = here
    environ.update(ours)

    # The node's programs come first: its kinit and python3 must stay the ones that are run.
    path = environ.get(b"PATH", os.fsencode(os.defpath).lstrip(b":")).split(b":")
    outer = [folder for folder in outer_folders.split(b":") if folder and folder in path]
    path = [folder for folder in path if folder not in outer]
    wanted = [folder.replace(ANCHOR, here) for folder in folders] + outer
    added = [folder for folder in dict.fromkeys(wanted) if folder not in path]
    environ[b"PATH"] = b":".join(path + added)
    environ[LEDGER] = b"\x1e".join([b":".join(added)] + [b"=".join(pair) for pair in ours.items()])


def hold_descriptors() -> None:
    outer = os.path.lexists(ANCHOR + b"/bin/python")  # an outer environment's descriptors are simply replaced
    wanted: dict[int, Callable[[], int]] = {FOLDER_FD: lambda: os.open(prefix, os.O_RDONLY | os.O_DIRECTORY)}
    own = prefix + "/ssl/cacert.pem"
    if os.path.exists(own):
        wanted[ROOTS_FD] = lambda: open_roots(own)
    for number, opener in wanted.items():
        try:
            if not outer and os.path.lexists(f"/proc/self/fd/{number}"):
                move_aside(number)
            hold(opener(), number)
        except (OSError, ValueError) as error:
            problem = error if isinstance(error, OSError) else "the hard limit on open files is under 99: raise it"
            os.write(2, f"sparkpack: {prefix} needs descriptor {number} to find its files, but {problem}\n".encode())


def move_aside(number: int) -> None:
    """Free a descriptor that the parent left open, unless this process was told to use it."""
    with open("/proc/self/cmdline", "rb") as file:
        arguments = file.read().split(b"\0")
    digits = b"%d" % number
    endings = (b"=" + digits, b"/dev/fd/" + digits)
    told = [value for name, value in os.environb.items() if name.upper().endswith(b"FD")]
    if any(word == digits or word.rstrip(b")").endswith(endings) for word in arguments + told):
        raise OSError("this process was given it for something else: use another number")
    os.dup(number)  # stays open, since it may hold a lock, or keep a pipe from ending


def hold(opened: int, number: int) -> None:
    if opened == number:
        os.set_inheritable(number, True)
    else:
        try:
            os.dup2(opened, number)
        except OSError:  # a descriptor stays open above the limit, so the limit need only be raised for a moment
            import resource

            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (number + 1, hard))
            os.dup2(opened, number)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        finally:
            os.close(opened)
    held[number] = os.fstat(number)


def open_roots(own: str) -> int:
    """Open a file with the environment's CA certificates and those that only the node has."""
    node = next(filter(lambda bundle: os.access(bundle, os.R_OK), NODE_BUNDLES), None)
    if node is None:
        return os.open(own, os.O_RDONLY)
    with open(own, "rb") as file:
        text = file.read()
    known = {text[end - TAIL : end] for _, end in certificates(text)}
    with open(node, "rb") as file:
        theirs = file.read()
    extra = [theirs[start:end] + END for start, end in certificates(theirs) if theirs[end - TAIL : end] not in known]
    if not extra:
        return os.open(own, os.O_RDONLY)
    for folder in ("/dev/shm", os.environ.get("TMPDIR", "/tmp"), "/tmp"):
        try:
            return open_unnamed(folder, [text, b"\n".join([b"", *extra, b""])])
        except OSError:
            continue
    return os.open(node, os.O_RDONLY)


def certificates(text: bytes) -> "Iterator[tuple[int, int]]":
    start = text.find(BEGIN)
    while start >= 0:
        end = text.find(b"-", start + len(BEGIN))  # base64 has none, and one byte is quickly found
        if end < 0:
            return
        yield start, end
        start = text.find(BEGIN, end)


def open_unnamed(folder: str, parts: "list[bytes]") -> int:
    name = f"{folder}/sparkpack-{os.urandom(8).hex()}"
    with open(name, "xb", opener=lambda path, flags: os.open(path, flags, 0o444)) as file:
        try:
            reader = os.open(name, os.O_RDONLY)
        finally:
            os.unlink(name)
        file.writelines(parts)
    return reader


def pass_descriptors_on() -> None:
    """Keep subprocess from closing them: the environment's programs need them too, and others ignore them."""
    import _posixsubprocess

    original = _posixsubprocess.fork_exec

    def fork_exec(args: object, programs: object, close: bool, keep: "tuple[int, ...]", *rest: object) -> int:
        keep = tuple(sorted({*keep, *filter(still_held, held)}))
        return original(args, programs, close, keep, *rest)  # type: ignore[arg-type]

    _posixsubprocess.fork_exec = fork_exec
    if hasattr(sys.modules.get("subprocess"), "_fork_exec"):
        vars(sys.modules["subprocess"])["_fork_exec"] = fork_exec
    if hasattr(os, "POSIX_SPAWN_CLOSEFROM"):  # such a Python would go round fork_exec
        os.environ.setdefault("_PYTHON_SUBPROCESS_USE_POSIX_SPAWN", "0")


def keep_descriptors_open() -> None:
    """Have os.closerange pass them over: daemons close everything that they do not know."""
    original = os.closerange

    def closerange(low: int, high: int) -> None:
        for number in sorted(filter(still_held, held)):
            if low <= number < high:
                original(low, number)
                low = number + 1
        original(low, high)

    closerange.__module__, closerange.__qualname__ = "os", "closerange"  # for pickle
    vars(os)["closerange"] = closerange


def still_held(number: int) -> bool:
    try:
        return os.path.samestat(os.fstat(number), held[number])
    except OSError:
        return False


def load_cxx_runtime() -> None:
    """A process gets one libstdc++. If a wheel loaded the node's first, conda's libraries would find it too old."""
    library = prefix + "/lib/libstdc++.so.6"
    if os.path.exists(library):
        import _ctypes

        _ctypes.dlopen(library, os.RTLD_LOCAL)


def compile_zipped_once() -> None:
    """pyspark.zip has no bytecode, and zipimport compiles each module twice: the first time only to name its file."""
    import zipimport

    original = vars(zipimport)["_compile_source"]
    last: dict[tuple[object, ...], object] = {}

    def compile_source(*args: object) -> object:
        code = last.pop(args, None)
        if code is None:
            last.clear()
            code = last[args] = original(*args)
        return code

    vars(zipimport)["_compile_source"] = compile_source
