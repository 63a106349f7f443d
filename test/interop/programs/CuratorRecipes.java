import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.cache.*;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/** Curator's recipes, on three clients. Its one argument is a connect string. */
public class CuratorRecipes {
    static final List<CuratorFramework> clients = new ArrayList<>();

    public static void main(String[] args) {
        Script.check("connect", () -> {
            for (int i = 0; i < 3; i++) {
                CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], 30_000, 30_000, new RetryNTimes(200, 100));
                client.start();
                Script.same(client.blockUntilConnected(Script.PATIENCE_SECONDS, TimeUnit.SECONDS), true);
                clients.add(client);
            }
        });
        Script.check("lock", CuratorRecipes::lock);
        Script.check("containers", () ->
            Script.eventually("the lock's parents are reaped", () -> clients.get(0).checkExists().forPath("/locks") == null));
        Script.check("cache", CuratorRecipes::cache);
        Script.check("leader latch", CuratorRecipes::leaderLatch);
        Script.done();
    }

    /** All three contend while the leader is killed, and never two hold the lock. */
    static void lock() throws Exception {
        AtomicInteger holders = new AtomicInteger();
        AtomicIntegerArray turns = new AtomicIntegerArray(clients.size());
        AtomicInteger turnsWanted = new AtomicInteger(Integer.MAX_VALUE);
        ExecutorService pool = Executors.newCachedThreadPool();
        List<Future<?>> contenders = new ArrayList<>();
        for (CuratorFramework client : clients) {
            int me = clients.indexOf(client);
            InterProcessMutex mutex = new InterProcessMutex(client, "/locks/one");
            contenders.add(pool.submit(() -> {
                while (turns.incrementAndGet(me) < turnsWanted.get()) {
                    Script.same(mutex.acquire(Script.PATIENCE_SECONDS, TimeUnit.SECONDS), true);
                    Script.same(holders.incrementAndGet(), 1);
                    Thread.sleep(5);
                    holders.decrementAndGet();
                    mutex.release();
                }
                return null;
            }));
        }
        Script.eventually("the lock changes hands", () -> turns.get(0) > 5);
        Script.kill("leader");
        turnsWanted.set(Math.max(turns.get(0), Math.max(turns.get(1), turns.get(2))) + 10);
        for (Future<?> contender : contenders) contender.get();
    }

    static void cache() throws Exception {
        CuratorFramework writer = clients.get(0);
        writer.create().creatingParentsIfNeeded().forPath("/cached/a/b", Script.bytes("1"));
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        try (CuratorCache cache = CuratorCache.build(clients.get(1), "/cached")) {
            cache.listenable().addListener((type, before, after) -> {
                if (type != CuratorCacheListener.Type.NODE_CREATED) seen.add(type + " " + before.getPath());
            });
            cache.start();
            Script.eventually("the cache is filled", () -> cache.size() == 3);
            writer.setData().forPath("/cached/a/b", Script.bytes("2"));
            Script.same(Script.next(seen), "NODE_CHANGED /cached/a/b");
            Script.kill("leader");
            writer.create().orSetData().forPath("/cached/c", Script.bytes("3"));
            Script.eventually("the cache follows", () -> cache.get("/cached/c").isPresent());
            writer.delete().forPath("/cached/a/b");
            Script.same(Script.next(seen), "NODE_DELETED /cached/a/b");
            Script.same(Script.text(cache.get("/cached/c").get().getData()), "3");
        }
    }

    /** Leadership passes down the line as each leader's session ends. */
    static void leaderLatch() throws Exception {
        Map<LeaderLatch, CuratorFramework> latches = new HashMap<>();
        for (CuratorFramework client : clients) {
            LeaderLatch latch = new LeaderLatch(client, "/latch", "candidate-" + latches.size());
            latch.start();
            latches.put(latch, client);
        }
        Script.eventually("one leads", () -> leading(latches).size() == 1);
        Script.kill("leader");
        while (!latches.isEmpty()) {
            Script.eventually("one leads, and all name it", () -> {
                List<LeaderLatch> leaders = leading(latches);
                if (leaders.size() != 1) return false;
                for (LeaderLatch latch : latches.keySet()) {
                    if (!latch.getLeader().getId().equals(leaders.get(0).getId())) return false;
                }
                return true;
            });
            LeaderLatch leader = leading(latches).get(0);
            latches.remove(leader).close();
        }
    }

    static List<LeaderLatch> leading(Map<LeaderLatch, ?> latches) {
        return latches.keySet().stream().filter(LeaderLatch::hasLeadership).toList();
    }
}
