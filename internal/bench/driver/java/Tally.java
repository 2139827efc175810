import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.rocketmq.common.message.MessageExt;

/** Checks that each message of a backlog arrives, and measures from the first to the last. */
final class Tally {
    private final Job job;
    private final long[] from;
    private final int perQueue;
    private final AtomicLongArray seen;
    private final AtomicInteger openWords, stray = new AtomicInteger();
    private final AtomicReference<Meter> meter = new AtomicReference<>();
    private final CompletableFuture<Map<String, Object>> done = new CompletableFuture<>();

    Tally(Job job) {
        this.job = job;
        from = job.json.getJSONArray("From").stream().mapToLong(n -> ((Number) n).longValue()).toArray();
        perQueue = job.count / from.length;
        seen = new AtomicLongArray((job.count + 63) / 64);
        if (job.count % 64 != 0) {
            seen.set(seen.length() - 1, -1L << job.count);
        }
        openWords = new AtomicInteger(seen.length());
    }

    void see(MessageExt message) {
        if (meter.get() == null) {
            meter.compareAndSet(null, new Meter());
        }
        long distance = message.getQueueOffset() - from[message.getQueueId()];
        long n = job.stride > 1 ? distance / job.stride : distance;
        if (n < 0 || n >= perQueue || n * job.stride != distance) {
            stray.incrementAndGet();
            return;
        }
        n += (long) message.getQueueId() * perQueue;
        long bit = 1L << n;
        if (seen.getAndAccumulate((int) (n >> 6), bit, (a, b) -> a | b) == ~bit && openWords.decrementAndGet() == 0) {
            done.complete(meter.get().stop());
        }
    }

    Map<String, Object> await() throws Exception {
        try {
            Map<String, Object> result = done.get(Job.PATIENCE_SECONDS, TimeUnit.SECONDS);
            if (stray.get() > 0) {
                throw new IllegalStateException(stray + " messages arrived that were not asked for");
            }
            return result;
        } catch (TimeoutException e) {
            int missing = 0;
            for (int i = 0; i < seen.length(); i++) {
                missing += Long.bitCount(~seen.get(i));
            }
            throw new TimeoutException(missing + " of " + job.count + " messages did not arrive");
        }
    }
}
