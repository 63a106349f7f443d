import static org.apache.zookeeper.CreateMode.*;
import static org.apache.zookeeper.ZooDefs.Ids.*;

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.zookeeper.*;
import org.apache.zookeeper.KeeperException.*;
import org.apache.zookeeper.data.Stat;

/** Apache's own client. Its one argument is a connect string. */
public class JavaClient {
    static final byte[] EMPTY = new byte[0];
    static final BlockingQueue<String> events = new LinkedBlockingQueue<>();
    static final Watcher RECORD = event -> {
        if (event.getType() != Watcher.Event.EventType.None) events.add(event.getType() + " " + event.getPath());
    };
    static ZooKeeper zk;
    static ZooKeeper other;

    public static void main(String[] args) {
        Script.check("sessions", () -> {
            zk = new ZooKeeper(args[0], 30_000, RECORD);
            other = new ZooKeeper(args[0], 600_000, event -> {});
            catchUp();
            Script.same(zk.getSessionTimeout(), 30_000);
            Script.same(other.getSessionTimeout(), 40_000);
        });
        Script.check("nodes", JavaClient::nodes);
        Script.check("multi", JavaClient::multi);
        Script.check("acls", JavaClient::acls);
        Script.check("watches", JavaClient::watches);
        Script.check("reaping", JavaClient::reaping);
        Script.check("leader killed", () -> survives("leader"));
        Script.check("all killed", () -> survives("all"));
        Script.check("close", () -> {
            zk.close();
            sync(other);
            Script.same(other.exists("/owned-all", false), null);
        });
        Script.done();
    }

    /** Also waits out a reconnection. */
    static void sync(ZooKeeper client) throws Exception {
        Script.eventually("a sync is answered", () -> {
            CompletableFuture<Integer> code = new CompletableFuture<>();
            client.sync("/", (rc, path, context) -> code.complete(rc), null);
            return code.get() == 0;
        });
    }

    static void catchUp() throws Exception {
        sync(zk);
        sync(other);
    }

    /** A sync's callback runs behind every earlier event. */
    static void heard(String... expected) throws Exception {
        sync(zk);
        List<String> actual = new ArrayList<>();
        events.drainTo(actual);
        Script.same(actual, List.of(expected));
    }

    static void nodes() throws Exception {
        Stat created = new Stat();
        Script.same(zk.create("/n", Script.bytes("\u00e9"), OPEN_ACL_UNSAFE, PERSISTENT, created), "/n");
        Script.same(created.getDataLength(), 2);
        Script.same(zk.exists("/n", false), created);
        Script.same(zk.create("/n/s-", null, OPEN_ACL_UNSAFE, PERSISTENT_SEQUENTIAL), "/n/s-0000000000");
        Script.same(zk.getData("/n/s-0000000000", false, null), null);
        Script.same(zk.create("/n/e-", EMPTY, OPEN_ACL_UNSAFE, EPHEMERAL_SEQUENTIAL), "/n/e-0000000001");
        Script.same(new TreeSet<>(zk.getChildren("/n", false)), Set.of("s-0000000000", "e-0000000001"));
        Script.same(zk.getAllChildrenNumber("/"), 3);
        Script.same(zk.getEphemerals().size(), 1);
        Script.fails(NodeExistsException.class, () -> zk.create("/n", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT));
        Script.fails(NoChildrenForEphemeralsException.class, () -> zk.create("/n/e-0000000001/x", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT));
        Script.fails(BadVersionException.class, () -> zk.setData("/n", EMPTY, 7));
        Script.fails(NotEmptyException.class, () -> zk.delete("/n", -1));
        byte[] large = new byte[1_000_000];
        new Random(1).nextBytes(large);
        Script.same(zk.setData("/n", large, 0).getVersion(), 1);
        Script.same(Arrays.equals(zk.getData("/n", false, null), large), true);
        ZKUtil.deleteRecursive(zk, "/n");
        Script.fails(NoNodeException.class, () -> zk.getData("/n", false, null));
    }

    static void multi() throws Exception {
        List<OpResult> results = zk.multi(List.of(
            Op.create("/m", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT), Op.setData("/m", Script.bytes("set"), 0), Op.check("/m", 1)));
        Script.same(((OpResult.SetDataResult) results.get(1)).getStat().getVersion(), 1);
        List<OpResult> failed = Script.fails(NoNodeException.class,
            () -> zk.multi(List.of(Op.delete("/m", -1), Op.check("/m", 1), Op.delete("/x", -1)))).getResults();
        Script.same(failed.stream().map(result -> ((OpResult.ErrorResult) result).getErr()).toList(), List.of(0, -101, -2));
        List<OpResult> read = zk.multi(List.of(Op.getData("/m"), Op.getChildren("/x")));
        Script.same(Script.text(((OpResult.GetDataResult) read.get(0)).getData()), "set");
        Script.same(((OpResult.ErrorResult) read.get(1)).getErr(), -101);
    }

    static void acls() throws Exception {
        Script.fails(InvalidACLException.class, () -> zk.create("/private", EMPTY, CREATOR_ALL_ACL, PERSISTENT));
        zk.addAuthInfo("digest", Script.bytes("reader:word"));
        zk.create("/private", Script.bytes("hidden"), CREATOR_ALL_ACL, PERSISTENT);
        Script.same(zk.whoAmI().stream().anyMatch(info -> info.getUser().equals("reader")), true);
        Script.same(zk.getACL("/private", null).get(0).getId().getScheme(), "digest");
        sync(other);
        Script.fails(NoAuthException.class, () -> other.getData("/private", false, null));
    }

    static void watches() throws Exception {
        zk.exists("/w", true);
        other.create("/w", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT);
        heard("NodeCreated /w");
        zk.getData("/w", true, null);
        zk.getChildren("/w", true);
        other.setData("/w", EMPTY, -1);
        other.setData("/w", EMPTY, -1);
        other.create("/w/c", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT);
        heard("NodeDataChanged /w", "NodeChildrenChanged /w");
        zk.addWatch("/w", AddWatchMode.PERSISTENT_RECURSIVE);
        other.setData("/w/c", EMPTY, -1);
        other.delete("/w/c", -1);
        heard("NodeDataChanged /w/c", "NodeDeleted /w/c");
        zk.removeAllWatches("/w", Watcher.WatcherType.Any, false);
        other.delete("/w", -1);
        heard("PersistentWatchRemoved /w");
    }

    static void reaping() throws Exception {
        zk.create("/ttl", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT_WITH_TTL, null, 100);
        zk.create("/box", EMPTY, OPEN_ACL_UNSAFE, CONTAINER);
        zk.delete(zk.create("/box/item", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT), -1);
        Script.eventually("both are reaped", () -> zk.exists("/ttl", false) == null && zk.exists("/box", false) == null);
    }

    /** Writes run through the fault. Afterwards they, the session, its ephemeral, its watches and its rights are there. */
    static void survives(String whom) throws Exception {
        String owned = zk.create("/owned-" + whom, EMPTY, OPEN_ACL_UNSAFE, EPHEMERAL);
        String log = zk.create("/log-" + whom, EMPTY, OPEN_ACL_UNSAFE, PERSISTENT);
        String tree = "/tree-" + whom;
        zk.getData(owned, true, null);
        zk.addWatch(tree, AddWatchMode.PERSISTENT_RECURSIVE);

        Set<String> acknowledged = ConcurrentHashMap.newKeySet();
        AtomicBoolean writing = new AtomicBoolean(true);
        FutureTask<Void> writer = new FutureTask<>(() -> {
            while (writing.get()) {
                try {
                    acknowledged.add(other.create(log + "/", EMPTY, OPEN_ACL_UNSAFE, PERSISTENT_SEQUENTIAL).substring(log.length() + 1));
                    Thread.sleep(1);
                } catch (ConnectionLossException outcomeUnknown) {
                    sync(other);
                }
            }
            return null;
        });
        new Thread(writer).start();
        Script.eventually("writes flow", () -> acknowledged.size() > 20);
        Script.kill(whom);
        int before = acknowledged.size();
        Script.eventually("writes flow again", () -> writer.isDone() || acknowledged.size() > before + 20);
        writing.set(false);
        writer.get();

        catchUp();
        acknowledged.removeAll(new HashSet<>(zk.getChildren(log, false)));
        Script.same(acknowledged, Set.of());
        Script.same(other.exists(owned, false).getEphemeralOwner(), zk.getSessionId());
        Script.same(Script.text(zk.getData("/private", false, null)), "hidden");
        heard();
        other.setData(owned, EMPTY, 0);
        other.create(tree, EMPTY, OPEN_ACL_UNSAFE, PERSISTENT);
        heard("NodeDataChanged " + owned, "NodeCreated " + tree);
    }
}
