import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONObject;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Apache's Java client under remote control. Each line of standard input is a JSON command, run on a thread of its
 * own. Each line of standard output is a command's outcome or a message that a consumer received.
 */
public final class Peer {
    private static final PrintStream EVENTS =
        new PrintStream(new FileOutputStream(FileDescriptor.out), false, StandardCharsets.UTF_8);

    public static void main(String[] args) throws IOException {
        System.setOut(System.err);
        ExecutorService threads = Executors.newCachedThreadPool();
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            JSONObject command = JSON.parseObject(line);
            threads.execute(() -> answer(command));
        }
        Runtime.getRuntime().halt(0);
    }

    static void emit(Map<String, Object> event) {
        EVENTS.print(JSON.toJSONString(event) + "\n");
    }

    private static void answer(JSONObject command) {
        long id = command.getLongValue("ID");
        try {
            emit(Map.of("ID", id, "Result", run(command)));
        } catch (Throwable failure) {
            StringBuilder text = new StringBuilder(failure.toString());
            for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
                text.append("\ncaused by ").append(cause);
            }
            emit(Map.of("ID", id, "Error", text.toString()));
        }
    }

    private static Object run(JSONObject command) throws Exception {
        Access access = Access.parse(command.getJSONObject("Access"));
        long consumer = command.getLongValue("Consumer");
        String op = command.getString("Op");
        return switch (op) {
            case "ping" -> true;
            case "send" -> Producers.send(access, command.getJSONArray("Messages"));
            case "request" -> Producers.request(
                access, command.getJSONArray("Messages").getJSONObject(0), command.getLongValue("TimeoutMillis"));
            case "consume" -> Consumers.start(consumer, access, command.getJSONObject("Config"));
            case "queues" -> Consumers.queues(consumer);
            case "stop" -> Consumers.stop(consumer);
            case "allocate" -> Allocations.split(
                command.getJSONObject("Allocation"), command.getJSONArray("Queues"), command.getJSONArray("ClientIDs"));
            default -> throw new IllegalArgumentException("unknown command " + op);
        };
    }
}
