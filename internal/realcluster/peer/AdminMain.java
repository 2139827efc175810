import org.apache.rocketmq.tools.command.MQAdminStartup;

/** mqadmin, without the three idle seconds that its network threads take to end. */
public final class AdminMain {
    public static void main(String[] args) {
        MQAdminStartup.main(args);
        System.out.flush();
        Runtime.getRuntime().halt(0);
    }
}
