import com.alibaba.fastjson.JSONObject;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.remoting.RPCHook;

/** Where a client connects, and as whom. */
record Access(String nameServer, String namespace, String key, String secret) {
    private static final AtomicLong INSTANCES = new AtomicLong();

    static Access parse(JSONObject json) {
        return new Access(
            json.getString("NameServer"), json.getString("Namespace"), json.getString("Key"), json.getString("Secret"));
    }

    RPCHook signer() {
        return key.isEmpty() ? null : new AclClientRPCHook(new SessionCredentials(key, secret));
    }

    void configure(ClientConfig client) {
        client.setNamesrvAddr(nameServer);
        client.setClientIP("127.0.0.1");
        // Clients of one instance name share connections, and with them a name server and a signer.
        client.setInstanceName("java-" + ProcessHandle.current().pid() + "-" + INSTANCES.incrementAndGet());
        client.setMqClientApiTimeout(30_000); // for a TLS handshake between JVMs that share two cores
        client.setPollNameServerInterval(1000);
        client.setPersistConsumerOffsetInterval(1000);
        if (!namespace.isEmpty()) {
            client.setNamespace(namespace);
        }
    }
}
