import java.util.concurrent.atomic.*;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/**
 * Contenders that each have a session, and take and release one InterProcessMutex without pause. It prints hand-overs
 * per second. Its arguments are the members' addresses, the path, the contenders, and the ms to warm up and to measure.
 */
public class LockContenders {
    static final AtomicLong handOvers = new AtomicLong();
    static final AtomicBoolean isHeld = new AtomicBoolean();
    static volatile boolean isOver;

    public static void main(String[] args) throws Exception {
        String[] addresses = args[0].split(",");
        Thread[] contenders = new Thread[Integer.parseInt(args[2])];
        for (int i = 0; i < contenders.length; i++) {
            CuratorFramework client = CuratorFrameworkFactory.newClient(addresses[i % addresses.length], new RetryNTimes(0, 0));
            client.start();
            client.blockUntilConnected();
            contenders[i] = new Thread(() -> contend(client, args[1]));
        }
        for (Thread contender : contenders) contender.start();
        while (handOvers.get() < contenders.length) Thread.sleep(10);
        Thread.sleep(Long.parseLong(args[3]));
        long before = handOvers.get();
        long startedAt = System.nanoTime();
        Thread.sleep(Long.parseLong(args[4]));
        System.out.println((handOvers.get() - before) * 1e9 / (System.nanoTime() - startedAt));
        isOver = true;
        for (Thread contender : contenders) contender.join();
        System.exit(0);
    }

    static void contend(CuratorFramework client, String path) {
        InterProcessMutex mutex = new InterProcessMutex(client, path);
        try (client) {
            while (!isOver) {
                mutex.acquire();
                if (isHeld.getAndSet(true)) throw new IllegalStateException("the lock had two holders");
                handOvers.incrementAndGet();
                isHeld.set(false);
                mutex.release();
            }
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }
}
