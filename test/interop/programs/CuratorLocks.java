import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.retry.RetryNTimes;

/** Obeys lines of `hold KIND PATH`, `try KIND PATH` and `release`. Its one argument is a connect string. */
public class CuratorLocks {
    static CuratorFramework client;

    public static void main(String[] args) throws Exception {
        client = CuratorFrameworkFactory.newClient(args[0], 30_000, 30_000, new RetryNTimes(200, 100));
        client.start();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        AutoCloseable held = null;
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("release")) {
                held.close();
                System.out.println("> released");
            } else {
                held = take(words[1], words[2], words[0].equals("hold") ? 60 : 0);
                System.out.println(held == null ? "> refused" : "> granted");
            }
        }
    }

    /** Returns how to release it, or null. */
    static AutoCloseable take(String kind, String path, int seconds) throws Exception {
        if (kind.equals("latch")) return lead(path, seconds);
        InterProcessLock lock = switch (kind) {
            case "read" -> new InterProcessReadWriteLock(client, path).readLock();
            case "write" -> new InterProcessReadWriteLock(client, path).writeLock();
            default -> new InterProcessMutex(client, path);
        };
        return lock.acquire(seconds, TimeUnit.SECONDS) ? lock::release : null;
    }

    static AutoCloseable lead(String path, int seconds) throws Exception {
        LeaderLatch latch = new LeaderLatch(client, path, "curator");
        latch.start();
        // A latch works in the background. Once it has a node, it can say whom it takes for the leader.
        while (latch.getOurPath() == null) Thread.sleep(5);
        if (seconds > 0 ? latch.await(seconds, TimeUnit.SECONDS) : latch.getLeader().getId().equals("curator")) return latch;
        latch.close();
        return null;
    }
}
