import com.alibaba.fastjson.JSONArray;
import com.alibaba.fastjson.JSONObject;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.consumer.AllocateMessageQueueStrategy;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMachineRoomNearby;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragelyByCircle;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueByMachineRoom;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueConsistentHash;
import org.apache.rocketmq.common.message.MessageQueue;

/** Builds the Java client's allocation strategies, and runs them without a cluster. */
final class Allocations {
    static AllocateMessageQueueStrategy strategy(JSONObject json) {
        AllocateMessageQueueStrategy strategy = switch (json.getString("Strategy")) {
            case "", "AVG" -> new AllocateMessageQueueAveragely();
            case "AVG_BY_CIRCLE" -> new AllocateMessageQueueAveragelyByCircle();
            case "CONSISTENT_HASH" -> json.getIntValue("VirtualNodes") == 0
                ? new AllocateMessageQueueConsistentHash()
                : new AllocateMessageQueueConsistentHash(json.getIntValue("VirtualNodes"));
            case "MACHINE_ROOM" -> {
                AllocateMessageQueueByMachineRoom byRoom = new AllocateMessageQueueByMachineRoom();
                byRoom.setConsumeridcs(new HashSet<>(json.getJSONArray("Rooms").toJavaList(String.class)));
                yield byRoom;
            }
            default -> throw new IllegalArgumentException("unknown strategy " + json.getString("Strategy"));
        };
        JSONObject rooms = json.getJSONObject("Nearby");
        return rooms == null ? strategy : new AllocateMachineRoomNearby(strategy, new RoomsByFragment(rooms));
    }

    /** Returns each client's share, having sorted queues and clients as a rebalance does. */
    static Map<String, Object> split(JSONObject allocation, JSONArray queuesJson, JSONArray clientsJson) {
        List<MessageQueue> queues = new ArrayList<>();
        for (int i = 0; i < queuesJson.size(); i++) {
            JSONObject queue = queuesJson.getJSONObject(i);
            queues.add(new MessageQueue(queue.getString("Topic"), queue.getString("Broker"), queue.getIntValue("ID")));
        }
        List<String> clients = new ArrayList<>(clientsJson.toJavaList(String.class));
        Collections.sort(queues);
        Collections.sort(clients);
        AllocateMessageQueueStrategy strategy = strategy(allocation);
        Map<String, Object> shares = new HashMap<>();
        for (String client : clients) {
            shares.put(client, strategy.allocate("group", client, queues, clients).stream().sorted().map(Messages::describe).toList());
        }
        return shares;
    }

    private record RoomsByFragment(JSONObject rooms) implements AllocateMachineRoomNearby.MachineRoomResolver {
        @Override
        public String brokerDeployIn(MessageQueue queue) {
            return roomOf(queue.getBrokerName());
        }

        @Override
        public String consumerDeployIn(String clientId) {
            return roomOf(clientId);
        }

        private String roomOf(String name) {
            return rooms.keySet().stream().filter(name::contains).max(Comparator.comparingInt(String::length)).map(rooms::getString)
                .orElseThrow(() -> new IllegalArgumentException("no room for " + name));
        }
    }
}
