import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;

/** Assertions, and the dialogue with the test that started this program. */
final class Script {
    static final int PATIENCE_SECONDS = 40;
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

    interface Step {
        void run() throws Exception;
    }

    /** Exits at once on a failure: the clients' threads would keep the process alive. */
    static void check(String name, Step step) {
        try {
            step.run();
            System.out.println("> passed " + name);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    static void done() {
        System.out.println("> done");
        System.exit(0);
    }

    /** Returns once all members serve again. */
    static void kill(String whom) throws Exception {
        System.out.println("> kill " + whom);
        INPUT.readLine();
    }

    static void same(Object actual, Object expected) {
        if (!Objects.equals(actual, expected)) throw new AssertionError("expected " + expected + ", got " + actual);
    }

    static <T extends Exception> T fails(Class<T> type, Step step) {
        try {
            step.run();
        } catch (Exception failure) {
            if (type.isInstance(failure)) return type.cast(failure);
            throw new AssertionError("expected " + type, failure);
        }
        throw new AssertionError("expected " + type);
    }

    static void eventually(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS);
        while (!condition.call()) {
            if (System.nanoTime() > deadline) throw new AssertionError("waited in vain until " + what);
            Thread.sleep(20);
        }
    }

    static <T> T next(BlockingQueue<T> queue) throws Exception {
        return queue.poll(PATIENCE_SECONDS, TimeUnit.SECONDS);
    }

    static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    static String text(byte[] bytes) {
        return new String(bytes, StandardCharsets.UTF_8);
    }
}
