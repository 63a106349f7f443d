"""Obeys lines of `hold KIND PATH`, `try KIND PATH` and `release`. Its one argument is a connect string."""
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=30)
client.start(60)
KINDS = {
    "lock": client.Lock,
    "lock-with-pattern": lambda path: client.Lock(path, extra_lock_patterns=["-lock-"]),
    "read": client.ReadLock,
    "write": client.WriteLock,
}

for line in sys.stdin:
    verb, *rest = line.split()
    if verb == "release":
        held.release()
        print("> released", flush=True)
    else:
        held = KINDS[rest[0]](rest[1])
        print("> granted" if held.acquire(blocking=verb == "hold") else "> refused", flush=True)
