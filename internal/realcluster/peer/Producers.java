import com.alibaba.fastjson.JSONArray;
import com.alibaba.fastjson.JSONObject;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;

/** Sends messages and requests. */
final class Producers {
    /**
     * A requester has a producer to itself for each topic: the client announces itself to brokers, as replies need,
     * only when a request is the first to look the topic up.
     */
    private record Kind(Access access, String codec, String requestTopic) {}

    private static final Map<Kind, DefaultMQProducer> STARTED = new HashMap<>();

    static List<Object> send(Access access, JSONArray messages) throws Exception {
        List<Object> results = new ArrayList<>();
        for (int i = 0; i < messages.size(); i++) {
            JSONObject json = messages.getJSONObject(i);
            DefaultMQProducer producer = producer(new Kind(access, json.getString("Codec"), ""));
            Message message = Messages.parse(json);
            String key = json.getString("ShardingKey");
            SendResult sent = key.isEmpty() ? producer.send(message) : producer.send(message, new SelectMessageQueueByHash(), key);
            results.add(Map.of(
                "ID", sent.getMsgId(),
                "Status", sent.getSendStatus().name(),
                "Broker", sent.getMessageQueue().getBrokerName(),
                "QueueID", sent.getMessageQueue().getQueueId(),
                "Offset", sent.getQueueOffset()));
        }
        return results;
    }

    static Object request(Access access, JSONObject json, long timeoutMillis) throws Exception {
        DefaultMQProducer producer = producer(new Kind(access, json.getString("Codec"), json.getString("Topic")));
        Message message = Messages.parse(json);
        String key = json.getString("ShardingKey");
        return Messages.describe(key.isEmpty()
            ? producer.request(message, timeoutMillis)
            : producer.request(message, new SelectMessageQueueByHash(), key, timeoutMillis));
    }

    static void reply(Access access, Message reply) throws Exception {
        producer(new Kind(access, "", "")).send(reply);
    }

    private static synchronized DefaultMQProducer producer(Kind kind) throws MQClientException {
        DefaultMQProducer producer = STARTED.get(kind);
        if (producer != null) {
            return producer;
        }
        // In 4.9 setCompressType changes the flag but not the compressor, which only this property chooses.
        CompressionType codec = kind.codec().isEmpty() ? CompressionType.ZLIB : CompressionType.valueOf(kind.codec());
        System.setProperty(MixAll.MESSAGE_COMPRESS_TYPE, codec.name());
        producer = new DefaultMQProducer("java-peer", kind.access().signer());
        kind.access().configure(producer);
        producer.setSendMsgTimeout(30_000);
        if (!kind.codec().isEmpty()) {
            producer.setCompressMsgBodyOverHowmuch(0);
        }
        producer.start();
        STARTED.put(kind, producer);
        return producer;
    }
}
