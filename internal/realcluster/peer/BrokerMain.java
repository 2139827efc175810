import java.io.IOException;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.broker.BrokerStartup;

/**
 * The stock broker, which also registers at its name servers whenever standard input asks. By itself it would take
 * 10 s or more after a name server's restart, and in 5.x after most boots too: its first attempt comes before it has
 * found out which name servers are available. A replica then copies its master's settings too, which it would do
 * once a minute.
 */
public final class BrokerMain {
    public static void main(String[] args) throws IOException {
        BrokerController broker = BrokerStartup.start(BrokerStartup.createBrokerController(args));
        byte[] requests = new byte[4096];
        while (System.in.read(requests) > 0) {
            broker.registerBrokerAll(true, false, true);
            broker.getSlaveSynchronize().syncAll();
        }
    }
}
