import com.alibaba.fastjson.JSON;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Map;

/** The benchmark's worker for the Java client. It runs the jobs on standard input until that ends. */
public final class Worker {
    public static void main(String[] args) throws Exception {
        PrintStream results = System.out;
        System.setOut(System.err);
        BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = jobs.readLine()) != null; ) {
            Map<String, Object> result;
            try {
                result = run(new Job(JSON.parseObject(line)));
            } catch (Exception e) {
                result = Map.of("Error", e.toString());
            }
            results.println(JSON.toJSONString(result));
        }
        Runtime.getRuntime().halt(0);
    }

    private static Map<String, Object> run(Job job) throws Exception {
        switch (job.kind) {
            case "async", "sync", "transaction", "lone", "relay":
                try (Sender sender = new Sender(job)) {
                    return job.kind.equals("lone") || job.kind.equals("relay") ? new Latency(job, sender).run() : sender.run();
                }
            default:
                Tally tally = new Tally(job);
                try (AutoCloseable consumer = Receivers.start(job, tally::see)) {
                    return tally.await();
                }
        }
    }
}
