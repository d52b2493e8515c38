"""Compiles FOLDER/N.job to FOLDER/N.pyc for each N below COUNT, in up to WORKERS processes.

A job is a module's name, a zero byte and its source. A module that does not compile, such as a template
or one for another Python, gets an empty file. With no arguments, this says which Python it is.
"""

import gc
import marshal
import os
import sys
from importlib.util import MAGIC_NUMBER, source_hash
from types import CodeType

CHECKED_HASH = b"\x03\0\0\0"
CANNOT_WRITE = 74


def sets_in(constant: object) -> "list[frozenset[None]]":
    if isinstance(constant, CodeType):
        return [found for inner in constant.co_consts for found in sets_in(inner)]
    return [constant] if isinstance(constant, frozenset) else []


def hashes_by_address(constant: object) -> bool:
    if isinstance(constant, (tuple, frozenset)):
        return any(map(hashes_by_address, constant))
    return constant is None or constant is Ellipsis


def dump(code: CodeType) -> bytes:
    # Until 3.11, a set is written in the order of its hashes, and that of None changes from run to run.
    unordered = [] if sys.version_info >= (3, 11) else list(filter(hashes_by_address, sets_in(code)))
    if not unordered:
        return marshal.dumps(code)
    data = marshal.dumps(code, 2)  # this version has no references, so a set's items can be moved
    for members in unordered:
        written = marshal.dumps(members, 2)
        items = sorted(marshal.dumps(item, 2) for item in members)
        data = data.replace(written, written[:5] + b"".join(items))
    return data


def compile_job(stem: str) -> int:
    with open(stem + ".job", "rb") as job:
        name, _, source = job.read().partition(b"\0")
    try:
        code = compile(source, os.fsdecode(name), "exec", dont_inherit=True, optimize=0)
        pyc = MAGIC_NUMBER + CHECKED_HASH + source_hash(source) + dump(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        pyc = b""
    try:
        with open(stem + ".pyc", "wb") as result:
            result.write(pyc)
    except OSError:
        return CANNOT_WRITE
    return 0


def reap() -> None:
    _, status = os.wait()
    if status:
        sys.exit(os.WEXITSTATUS(status) or 1)


def main(folder: str, count: int, workers: int) -> None:
    gc.disable()
    compile("", "", "exec")  # the compiler sets itself up once here, and not in every child
    for number in range(count):
        if number >= workers:
            reap()
        # marshal's bytes depend on which strings earlier modules left interned, so each gets a new process.
        if os.fork() == 0:
            os._exit(compile_job(f"{folder}/{number}"))
    for _ in range(min(count, workers)):
        reap()


if len(sys.argv) == 1:
    print(sys.implementation.cache_tag, sys.version, sep="\n")
else:
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
