import com.alibaba.fastjson.JSONObject;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.remoting.RPCHook;

/** One run, as the Go package job describes it. */
final class Job {
    static final int PATIENCE_SECONDS = 30;
    static final int HANDLER_BATCH = 32;
    private static final AtomicInteger INSTANCES = new AtomicInteger();

    final JSONObject json, tuning;
    final String kind, topic, group;
    final int size, lead, count, inFlight, stride;

    Job(JSONObject json) {
        this.json = json;
        tuning = json.getJSONObject("Tuning");
        kind = json.getString("Kind");
        topic = json.getJSONArray("Topics").getString(0);
        group = json.getString("Group");
        size = json.getIntValue("Size");
        lead = json.getIntValue("Lead");
        count = json.getIntValue("Count");
        inFlight = json.getIntValue("InFlight");
        stride = json.getIntValue("Stride");
    }

    RPCHook signer() {
        String key = json.getString("AccessKey");
        return key.isEmpty() ? null : new AclClientRPCHook(new SessionCredentials(key, json.getString("SecretKey")));
    }

    void configure(ClientConfig client) {
        client.setNamesrvAddr(json.getString("NameServer"));
        client.setClientIP("127.0.0.1");
        client.setInstanceName("bench-" + ProcessHandle.current().pid() + "-" + INSTANCES.incrementAndGet());
    }

    /** Calls a setter that only the 5.x client has. */
    static void set(Object target, String method, Class<?> type, Object value) throws ReflectiveOperationException {
        target.getClass().getMethod(method, type).invoke(target, value);
    }
}
