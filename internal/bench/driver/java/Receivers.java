import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.common.message.MessageExt;

/** Starts consumers. */
final class Receivers {
    static AutoCloseable start(Job job, Consumer<MessageExt> handler) throws Exception {
        return job.kind.equals("pull") ? poll(job, handler) : push(job, handler);
    }

    private static AutoCloseable push(Job job, Consumer<MessageExt> handler) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(job.group, job.signer(), new AllocateMessageQueueAveragely());
        job.configure(consumer);
        consumer.subscribe(job.topic, job.stride > 1 ? "rare" : "*");
        if (job.kind.equals("batch")) {
            consumer.setConsumeMessageBatchMaxSize(Job.HANDLER_BATCH);
        } else if (job.kind.equals("pop")) {
            Job.set(consumer, "setClientRebalance", boolean.class, false);
        }
        int buffer = job.tuning.getIntValue("buffer");
        if (buffer > 0) {
            consumer.setConsumeMessageBatchMaxSize(job.tuning.getIntValue("batch"));
            consumer.setConsumeThreadMin(job.tuning.getIntValue("threads"));
            consumer.setConsumeThreadMax(job.tuning.getIntValue("threads"));
            consumer.setPullBatchSize(Math.min(buffer, 1024));
            consumer.setPullThresholdForQueue(buffer);
            consumer.setConsumeConcurrentlyMaxSpan(2 * buffer);
        }
        CountDownLatch delivered = new CountDownLatch(1);
        if (job.kind.equals("ordered")) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                delivered.countDown();
                messages.forEach(handler);
                return ConsumeOrderlyStatus.SUCCESS;
            });
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                delivered.countDown();
                messages.forEach(handler);
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
        }
        consumer.start();
        Thread prompter = new Thread(() -> prompt(consumer.getDefaultMQPushConsumerImpl().getmQClientFactory(), delivered));
        prompter.start();
        return () -> {
            delivered.countDown();
            prompter.join();
            consumer.shutdown();
        };
    }

    /** Until the first delivery, repeats what a consumer that got off to a bad start would repeat only after 30 s. */
    private static void prompt(MQClientInstance instance, CountDownLatch delivered) {
        try {
            while (!delivered.await(500, TimeUnit.MILLISECONDS)) {
                instance.sendHeartbeatToAllBrokerWithLock();
                instance.rebalanceImmediately();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static AutoCloseable poll(Job job, Consumer<MessageExt> handler) throws Exception {
        DefaultLitePullConsumer consumer = new DefaultLitePullConsumer(job.group, job.signer());
        job.configure(consumer);
        consumer.subscribe(job.topic, "*");
        consumer.start();
        AtomicBoolean stopped = new AtomicBoolean();
        Thread poller = new Thread(() -> {
            while (!stopped.get()) {
                consumer.poll(100).forEach(handler);
            }
        });
        poller.start();
        return () -> {
            stopped.set(true);
            poller.join();
            consumer.shutdown();
        };
    }
}
