import java.nio.file.*;
import org.apache.paimon.rest.*;
import org.apache.paimon.rest.requests.*;

/** Requests FILE: parses each line, a kind of request and its body, as a REST catalog in Java does, and prints what it understood. */
public final class Requests {
    public static void main(String[] args) throws Exception {
        for (String line : Files.readAllLines(Paths.get(args[0]))) {
            String[] parts = line.split(" ", 2);
            Class<?> kind = Class.forName(CommitTableRequest.class.getPackageName() + "." + parts[0]);
            System.out.println(RESTApi.toJson(RESTApi.fromJson(parts[1], kind)));
        }
    }
}
