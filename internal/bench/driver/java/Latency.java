import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.rocketmq.common.message.Message;

/** Times each message until its send returns, or until a handler has it. A message's flag is its index. */
final class Latency {
    private final Job job;
    private final Sender sender;
    private final boolean lone;
    private final long[] left;
    private final AtomicLongArray arrived;
    private final Semaphore arrivals = new Semaphore(0);

    Latency(Job job, Sender sender) {
        this.job = job;
        this.sender = sender;
        lone = job.kind.equals("lone");
        left = new long[job.lead + job.count];
        arrived = new AtomicLongArray(left.length);
    }

    Map<String, Object> run() throws Exception {
        try (AutoCloseable consumer = lone ? null : Receivers.start(job, message -> arrive(message.getFlag()))) {
            paced(0, job.lead);
            Meter meter = new Meter();
            paced(job.lead, left.length);
            Map<String, Object> result = meter.stop();
            result.put("Latencies", IntStream.range(job.lead, left.length).mapToDouble(i -> (arrived.get(i) - left[i]) / 1e3).toArray());
            return result;
        }
    }

    private void arrive(int i) {
        if (arrived.compareAndSet(i, 0, System.nanoTime())) {
            arrivals.release();
        }
    }

    private void paced(int from, int to) throws Exception {
        int rate = job.json.getIntValue("Rate");
        long start = System.nanoTime();
        for (int i = from; i < to; i++) {
            for (long wait; rate > 0 && (wait = start + (i - from) * 1_000_000_000L / rate - System.nanoTime()) > 0; ) {
                LockSupport.parkNanos(wait);
            }
            Message message = sender.message(i);
            message.setFlag(i);
            left[i] = System.nanoTime();
            sender.send(message, i);
            if (lone) {
                arrive(i);
            }
        }
        if (!arrivals.tryAcquire(to - from, Job.PATIENCE_SECONDS, TimeUnit.SECONDS)) {
            throw new TimeoutException(to - from - arrivals.availablePermits() + " of " + (to - from) + " messages did not arrive");
        }
    }
}
