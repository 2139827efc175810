import com.alibaba.fastjson.JSONObject;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Runs push consumers. */
final class Consumers {
    private record Running(DefaultMQPushConsumer consumer, String topic) {}

    private static final Map<Long, Running> RUNNING = new ConcurrentHashMap<>();

    /** Returns the new member's client id. */
    static String start(long id, Access access, JSONObject config) throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(
            config.getString("Group"), access.signer(), Allocations.strategy(config.getJSONObject("Allocation")));
        access.configure(consumer);
        if (!config.getString("InstanceName").isEmpty()) {
            consumer.setInstanceName(config.getString("InstanceName"));
        }
        if (config.getBooleanValue("FromFirst")) {
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        }
        consumer.setAwaitTerminationMillisWhenShutdown(10_000);
        consumer.subscribe(config.getString("Topic"), config.getString("Tags"));
        String replyPrefix = config.getString("ReplyPrefix");
        if (config.getBooleanValue("Orderly")) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                handle(id, access, replyPrefix, messages);
                return ConsumeOrderlyStatus.SUCCESS;
            });
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                handle(id, access, replyPrefix, messages);
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
        }
        consumer.start();
        RUNNING.put(id, new Running(consumer, config.getString("Topic")));
        return consumer.buildMQClientId();
    }

    static List<Map<String, Object>> queues(long id) {
        Running running = RUNNING.get(id);
        if (running == null) {
            return List.of();
        }
        String wireTopic = running.consumer().withNamespace(running.topic());
        return running.consumer().getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().entrySet().stream()
            .filter(entry -> entry.getKey().getTopic().equals(wireTopic) && !entry.getValue().isDropped())
            .map(entry -> new MessageQueue(running.topic(), entry.getKey().getBrokerName(), entry.getKey().getQueueId()))
            .sorted()
            .map(Messages::describe)
            .toList();
    }

    static boolean stop(long id) {
        Running running = RUNNING.remove(id);
        if (running != null) {
            running.consumer().shutdown();
        }
        return true;
    }

    private static void handle(long id, Access access, String replyPrefix, List<MessageExt> messages) {
        for (MessageExt message : messages) {
            Peer.emit(Map.of("Consumer", id, "Received", Messages.describe(message)));
            if (replyPrefix.isEmpty()) {
                continue;
            }
            byte[] prefix = replyPrefix.getBytes(StandardCharsets.UTF_8);
            byte[] body = ByteBuffer.allocate(prefix.length + message.getBody().length).put(prefix).put(message.getBody()).array();
            try {
                // The reply topic belongs to the cluster, outside any namespace.
                Producers.reply(
                    new Access(access.nameServer(), "", access.key(), access.secret()), MessageUtil.createReplyMessage(message, body));
            } catch (Exception failure) {
                failure.printStackTrace();
            }
        }
    }
}
