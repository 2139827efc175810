import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Map;

/** Measures time and the process's CPU from its creation on. */
final class Meter {
    private static final OperatingSystemMXBean SYSTEM = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

    private final long cpu = SYSTEM.getProcessCpuTime();
    private final long start = System.nanoTime();

    Map<String, Object> stop() {
        return new HashMap<>(Map.of("Seconds", (System.nanoTime() - start) / 1e9, "CPUSeconds", (SYSTEM.getProcessCpuTime() - cpu) / 1e9));
    }
}
