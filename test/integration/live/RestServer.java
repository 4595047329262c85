import java.util.Map;
import org.apache.paimon.rest.RESTCatalogServer;
import org.apache.paimon.rest.auth.BearTokenAuthProvider;
import org.apache.paimon.rest.responses.ConfigResponse;

/** RestServer FOLDER NAME TOKEN: runs the REST catalog of Paimon's own tests on loopback, and prints its address. */
public final class RestServer {
    public static void main(String[] args) throws Exception {
        ConfigResponse config = new ConfigResponse(Map.of("prefix", "paimon", "warehouse", args[1]), Map.of());
        RESTCatalogServer server = new RESTCatalogServer("file:" + args[0], new BearTokenAuthProvider(args[2]), config, args[1]);
        server.start();
        System.out.println(server.getUrl());
        System.in.read();
        System.exit(0);
    }
}
