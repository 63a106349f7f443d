import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/**
 * The failover probe on Apache's own client. It reads "start HOSTS TIMEOUT PARENT", "mark" and "finish", and prints
 * "writing", "dropped PORT" and, after each finish, its testimony as JSON. One JVM serves every round.
 */
public class Probe extends Thread {
  private final String hosts;
  private final int timeoutMs;
  private final String parent;
  private volatile long longestGapNanos;
  private volatile boolean finishing;
  private volatile int port;

  /** Opens up the address of the member that the client is connected to. */
  private class Client extends ZooKeeper {
    Client() throws IOException {
      super(hosts, timeoutMs, Probe.this::onEvent);
    }

    void notePort() {
      if (testableRemoteSocketAddress() instanceof InetSocketAddress address) port = address.getPort();
    }
  }

  Probe(String hosts, int timeoutMs, String parent) {
    this.hosts = hosts;
    this.timeoutMs = timeoutMs;
    this.parent = parent;
  }

  private void onEvent(WatchedEvent event) {
    if (event.getState() != KeeperState.Disconnected || port == 0) return;
    System.out.println("dropped " + port);
    port = 0;
  }

  @Override
  public void run() {
    try {
      write();
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1);
    }
  }

  private void write() throws Exception {
    Client client = new Client();
    List<Integer> retried = new ArrayList<>();
    int acknowledged = 0;
    int sessionsLost = 0;
    long previous = System.nanoTime();
    for (boolean last = false; !last; ) {
      boolean wasFinishing = finishing;
      try {
        String path = parent + "/" + acknowledged + "-";
        client.create(path, new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_SEQUENTIAL);
      } catch (KeeperException.ConnectionLossException error) {
        retried.add(acknowledged);
        continue;
      } catch (KeeperException.SessionExpiredException error) {
        retried.add(acknowledged);
        sessionsLost++;
        client = new Client();
        continue;
      }
      long now = System.nanoTime();
      if (now - previous > longestGapNanos) longestGapNanos = now - previous;
      previous = now;
      client.notePort();
      if (acknowledged++ == 0) System.out.println("writing");
      last = wasFinishing;
    }
    port = 0;
    client.close();
    System.out.printf(
        "{\"longestGapMs\": %s, \"acknowledged\": %s, \"retried\": %s, \"sessionsLost\": %s}%n",
        longestGapNanos / 1e6, acknowledged, retried, sessionsLost);
  }

  public static void main(String[] args) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    Probe probe = null;
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      switch (words[0]) {
        case "start" -> (probe = new Probe(words[1], Integer.parseInt(words[2]), words[3])).start();
        case "mark" -> probe.longestGapNanos = 0;
        case "finish" -> probe.finishing = true;
        default -> throw new IllegalArgumentException(line);
      }
    }
    System.exit(0);
  }
}
