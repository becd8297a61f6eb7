"""The sandbox's first program: sets the limits, waits for the host, runs the code."""

import posix
import resource
import sys

HOST = 3

memory, processes = map(int, sys.argv[1:])
for kind, limit in (
    (resource.RLIMIT_AS, memory),
    (resource.RLIMIT_NPROC, processes + 1),  # bubblewrap's init counts too
    (resource.RLIMIT_NOFILE, 128),  # each pipe and socket holds kernel memory
    (resource.RLIMIT_CORE, 0),
    (resource.RLIMIT_MSGQUEUE, 0),
    (resource.RLIMIT_NICE, 0),
):
    ceiling = resource.getrlimit(kind)[1]
    if ceiling != resource.RLIM_INFINITY:
        limit = min(limit, ceiling)
    resource.setrlimit(kind, (limit, limit))
posix.nice(10)

# By now the sandbox is tied to the host's life. If the host died before that,
# no answer comes and the code never starts.
posix.write(HOST, b".")
if not posix.read(HOST, 1):
    sys.exit(1)
posix.closerange(HOST, 4096)
posix.execv(sys.executable, [sys.executable, "/code/main.py"])
