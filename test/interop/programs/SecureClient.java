import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.data.Id;

/** Takes the hosts, then `tls` with the trust store and two key stores, or `sasl`. */
public final class SecureClient {
    private static final BlockingQueue<KeeperState> STATES = new LinkedBlockingQueue<>();
    private static String hosts;
    private static ZooKeeper owner;

    public static void main(String[] words) {
        hosts = words[0];
        if (words[1].equals("tls")) tls(words[2], words[3], words[4]);
        else sasl();
        Script.done();
    }

    private static void tls(String trustStore, String ownerStore, String otherStore) {
        Script.check("identity", () -> {
            char[] password = "storeword".toCharArray();
            var certificate = java.security.KeyStore.getInstance(new java.io.File(ownerStore), password).getCertificate("own");
            owner = connect(withStores(trustStore, ownerStore));
            ownANode(new Id("x509", ((java.security.cert.X509Certificate) certificate).getSubjectX500Principal().getName()));
        });
        Script.check("another identity", () -> isKeptOut(withStores(trustStore, otherStore)));
        Script.check("all killed", SecureClient::keepsItsRights);
    }

    private static void sasl() {
        Script.check("identity", () -> {
            owner = connect(withSection("Ann"));
            ownANode(new Id("sasl", "ann"));
        });
        Script.check("another identity", () -> isKeptOut(withSection("Bob")));
        Script.check("all killed", SecureClient::keepsItsRights);
        Script.check("wrong password", () -> {
            STATES.clear();
            connect(withSection("Wrong"));
            for (KeeperState state = null; state != KeeperState.AuthFailed; ) state = java.util.Objects.requireNonNull(Script.next(STATES));
        });
        Script.check("no SASL", () -> {
            ZKClientConfig config = new ZKClientConfig();
            config.setProperty(ZKClientConfig.ENABLE_CLIENT_SASL_KEY, "false");
            ZooKeeper plain = connect(config);
            Script.fails(KeeperException.SessionClosedRequireAuthException.class, () -> plain.exists("/", false));
        });
    }

    private static void ownANode(Id expected) throws Exception {
        owner.create("/owned", Script.bytes("mine"), Ids.CREATOR_ALL_ACL, CreateMode.EPHEMERAL);
        Script.same(owner.getACL("/owned", null).stream().map(acl -> acl.getId()).toList(), List.of(expected));
    }

    private static void isKeptOut(ZKClientConfig config) throws Exception {
        try (ZooKeeper other = connect(config)) {
            other.create("/other", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
            Script.fails(KeeperException.NoAuthException.class, () -> other.getData("/owned", false, null));
        }
    }

    private static void keepsItsRights() throws Exception {
        owner.exists("/owned", true);
        Script.kill("all");
        Script.eventually("it reads its node again", () -> {
            try {
                return Script.text(owner.getData("/owned", false, null)).equals("mine");
            } catch (KeeperException.ConnectionLossException reconnecting) {
                return false;
            }
        });
    }

    private static ZKClientConfig withStores(String trustStore, String keyStore) {
        ZKClientConfig config = new ZKClientConfig();
        config.setProperty(ZKClientConfig.SECURE_CLIENT, "true");
        config.setProperty(ZKClientConfig.ZOOKEEPER_CLIENT_CNXN_SOCKET, "org.apache.zookeeper.ClientCnxnSocketNetty");
        config.setProperty("zookeeper.ssl.trustStore.location", trustStore);
        config.setProperty("zookeeper.ssl.trustStore.password", "storeword");
        config.setProperty("zookeeper.ssl.keyStore.location", keyStore);
        config.setProperty("zookeeper.ssl.keyStore.password", "storeword");
        return config;
    }

    private static ZKClientConfig withSection(String name) {
        ZKClientConfig config = new ZKClientConfig();
        config.setProperty(ZKClientConfig.LOGIN_CONTEXT_NAME_KEY, name);
        return config;
    }

    private static ZooKeeper connect(ZKClientConfig config) throws Exception {
        return new ZooKeeper(hosts, 40_000, event -> STATES.add(event.getState()), config);
    }
}
