import com.alibaba.fastjson.JSONObject;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Converts between the Java client's types and the driver's JSON. */
final class Messages {
    static Message parse(JSONObject json) {
        Message message = new Message(json.getString("Topic"), Base64.getDecoder().decode(text(json, "Body")));
        message.setFlag(json.getIntValue("Flag"));
        if (!text(json, "Tag").isEmpty()) {
            message.setTags(json.getString("Tag"));
        }
        if (json.getJSONArray("Keys") != null) {
            message.setKeys(json.getJSONArray("Keys").toJavaList(String.class));
        }
        if (json.getIntValue("DelayLevel") > 0) {
            message.setDelayTimeLevel(json.getIntValue("DelayLevel"));
        }
        if (json.getJSONObject("Properties") != null) {
            json.getJSONObject("Properties").forEach((name, value) -> MessageAccessor.putProperty(message, name, (String) value));
        }
        return message;
    }

    static Map<String, Object> describe(Message message) {
        Map<String, Object> json = new HashMap<>();
        json.put("Topic", message.getTopic());
        json.put("Tag", message.getTags());
        json.put("Keys", message.getKeys() == null ? null : message.getKeys().split(" "));
        json.put("Properties", message.getProperties());
        json.put("Flag", message.getFlag());
        json.put("Body", Base64.getEncoder().encodeToString(message.getBody()));
        if (message instanceof MessageExt stored) {
            json.put("ID", stored.getMsgId());
            json.put("Broker", stored.getBrokerName());
            json.put("QueueID", stored.getQueueId());
            json.put("Offset", stored.getQueueOffset());
            json.put("Retries", stored.getReconsumeTimes());
            json.put("SysFlag", stored.getSysFlag());
            json.put("BornMillis", stored.getBornTimestamp());
            json.put("StoredMillis", stored.getStoreTimestamp());
        }
        return json;
    }

    static Map<String, Object> describe(MessageQueue queue) {
        return Map.of("Topic", queue.getTopic(), "Broker", queue.getBrokerName(), "ID", queue.getQueueId());
    }

    static String text(JSONObject json, String name) {
        String value = json.getString(name);
        return value == null ? "" : value;
    }
}
