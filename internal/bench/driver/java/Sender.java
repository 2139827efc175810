import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.MessageQueueSelector;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Loads a producer. */
final class Sender implements AutoCloseable {
    private static final MessageQueueSelector BY_HASH = new SelectMessageQueueByHash();

    private final Job job;
    private final byte[][] bodies;
    private final String[] keys;
    private final DefaultMQProducer[] producers;
    private final ExecutorService threads = Executors.newCachedThreadPool();

    Sender(Job job) throws Exception {
        this.job = job;
        byte[] all = Files.readAllBytes(Path.of(job.json.getString("BodyFile")));
        bodies = new byte[all.length / job.size][];
        Arrays.setAll(bodies, i -> Arrays.copyOfRange(all, i * job.size, (i + 1) * job.size));
        keys = IntStream.range(0, job.json.getIntValue("Keys")).mapToObj(i -> "key-" + i).toArray(String[]::new);
        producers = new DefaultMQProducer[Math.max(1, job.tuning.getIntValue("connections"))];
        for (int i = 0; i < producers.length; i++) {
            producers[i] = start();
        }
    }

    private DefaultMQProducer start() throws Exception {
        // In 4.9 only these properties choose the compressor.
        System.setProperty(MixAll.MESSAGE_COMPRESS_TYPE, Objects.requireNonNullElse(job.tuning.getString("codec"), "ZLIB"));
        System.setProperty(MixAll.MESSAGE_COMPRESS_LEVEL, Objects.requireNonNullElse(job.tuning.getString("level"), "5"));
        DefaultMQProducer producer;
        if (job.kind.equals("transaction")) {
            TransactionMQProducer transactional = new TransactionMQProducer(job.group, job.signer());
            transactional.setTransactionListener(new Committer());
            producer = transactional;
        } else {
            producer = new DefaultMQProducer(job.group, job.signer());
        }
        job.configure(producer);
        int batch = job.tuning.getIntValue("batch");
        if (batch > 0) {
            Job.set(producer, "setAutoBatch", boolean.class, true);
            Job.set(producer, "batchMaxDelayMs", int.class, 1);
            Job.set(producer, "batchMaxBytes", long.class, (long) batch * job.size - 1); // it sends once it holds more
        }
        producer.start();
        return producer;
    }

    Map<String, Object> run() throws Exception {
        load(1); // alone, since a crowd that waits for the first route and connection can time out
        load(job.lead - 1);
        Meter meter = new Meter();
        load(job.count);
        return meter.stop();
    }

    /** Makes a new message each time, because the client writes the id into it. */
    Message message(int i) {
        return new Message(job.topic, bodies[i % bodies.length]);
    }

    void send(Message message, int i) throws Exception {
        DefaultMQProducer producer = producers[i % producers.length];
        check(producer instanceof TransactionMQProducer ? producer.sendMessageInTransaction(message, null) : producer.send(message));
    }

    private static void check(SendResult result) {
        if (result.getSendStatus() != SendStatus.SEND_OK) {
            throw new IllegalStateException("send status " + result.getSendStatus());
        }
    }

    private void load(int count) throws Exception {
        if (job.kind.equals("async")) {
            sendAsync(count);
            return;
        }
        List<Callable<Void>> senders = new ArrayList<>();
        for (int sender = 0; sender < job.inFlight; sender++) {
            int first = sender;
            senders.add(() -> {
                for (int i = first; i < count; i += job.inFlight) {
                    send(message(i), i);
                }
                return null;
            });
        }
        for (Future<Void> sender : threads.invokeAll(senders)) {
            sender.get();
        }
    }

    private void sendAsync(int count) throws Exception {
        Semaphore window = new Semaphore(job.inFlight);
        AtomicReference<Throwable> failure = new AtomicReference<>();
        SendCallback callback = new SendCallback() {
            @Override
            public void onSuccess(SendResult result) {
                try {
                    check(result);
                    window.release();
                } catch (IllegalStateException e) {
                    onException(e);
                }
            }

            @Override
            public void onException(Throwable e) {
                failure.compareAndSet(null, e);
                window.release();
            }
        };
        for (int i = 0; i < count; i++) {
            window.acquire();
            DefaultMQProducer producer = producers[i % producers.length];
            if (keys.length > 0) {
                producer.send(message(i), BY_HASH, keys[i % keys.length], callback);
            } else {
                producer.send(message(i), callback);
            }
        }
        window.acquire(job.inFlight);
        if (failure.get() != null) {
            throw new IllegalStateException(failure.get());
        }
    }

    @Override
    public void close() {
        threads.shutdown();
        for (DefaultMQProducer producer : producers) {
            producer.shutdown();
        }
    }

    private static final class Committer implements TransactionListener {
        @Override
        public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }

        @Override
        public LocalTransactionState checkLocalTransaction(MessageExt message) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }
    }
}
