"""kazoo. Its one argument is a connect string."""
import queue
import sys

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NoAuthError, RolledBackError
from kazoo.retry import KazooRetry
from kazoo.security import make_digest_acl

PATIENCE_SECONDS = 40


def connect():
    def retry():
        return KazooRetry(max_tries=-1, max_delay=0.2, deadline=PATIENCE_SECONDS)

    client = KazooClient(sys.argv[1], timeout=30, connection_retry=retry(), command_retry=retry())
    client.start()
    return client


def catch_up():
    for client in (zk, other):
        client.retry(client.sync, "/")


def kill(whom):
    input(f"> kill {whom}\n")
    catch_up()


def passed(name):
    print("> passed", name, flush=True)


zk, other = connect(), connect()
assert zk.server_version() >= (3, 8), zk.server_version()
assert zk.create("/a/b/s-", b"1", sequence=True, makepath=True) == "/a/b/s-0000000000"
path, stat = zk.create("/a/owned", b"mine", ephemeral=True, include_data=True)
assert (stat.dataLength, stat.ephemeralOwner) == (4, zk.client_id[0]), stat
assert sorted(zk.get_children("/a")) == ["b", "owned"]
passed("nodes")

transaction = zk.transaction()
transaction.create("/never")
transaction.check("/a", 9)
assert [type(result) for result in transaction.commit()] == [RolledBackError, BadVersionError]
assert zk.exists("/never") is None
passed("transaction")

zk.add_auth("digest", "reader:word")
zk.create("/private", b"hidden", acl=[make_digest_acl("reader", "word", all=True)])
catch_up()
refusal = other.get_async("/private")
refusal.wait(PATIENCE_SECONDS)
assert isinstance(refusal.exception, NoAuthError), refusal.exception
passed("acls")

values = queue.Queue()
zk.create("/watched", b"start")
zk.DataWatch("/watched", lambda data, stat: values.put(data))
assert values.get(timeout=PATIENCE_SECONDS) == b"start"
held, wanted = zk.Lock("/lock", "first"), other.Lock("/lock", "second")
assert held.acquire(timeout=PATIENCE_SECONDS)
sessions = zk.client_id, other.client_id

for whom in ("leader", "all"):
    kill(whom)
    assert (zk.client_id, other.client_id) == sessions
    assert other.get("/a/owned")[1] == stat
    assert zk.get("/private")[0] == b"hidden"
    assert not wanted.acquire(blocking=False)
    other.set("/watched", whom.encode())
    assert values.get(timeout=PATIENCE_SECONDS) == whom.encode()
    passed(f"{whom} killed")

zk.stop()
assert wanted.acquire(timeout=PATIENCE_SECONDS)
assert other.exists("/a/owned") is None
other.stop()
passed("close")
print("> done")
