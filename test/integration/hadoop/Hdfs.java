import java.io.*;
import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.*;

/**
 * A mini cluster of two name nodes and two data nodes. It prints each name node's RPC and HTTP port, then obeys a
 * command a line and answers each with a line, until its input ends.
 */
public final class Hdfs {
    private static final ExecutorService UPLOADERS = Executors.newFixedThreadPool(16);
    private final MiniDFSCluster cluster;
    private int active = 0;

    private Hdfs(File folder) throws IOException {
        Configuration settings = new HdfsConfiguration();
        settings.unset("dfs.nameservices");
        cluster = new MiniDFSCluster.Builder(settings, folder).nnTopology(MiniDFSNNTopology.simpleHATopology()).numDataNodes(2).build();
        cluster.waitActive();
        cluster.transitionToActive(active);
        cluster.getFileSystem(active).setPermission(new Path("/"), new FsPermission("777"));
    }

    public static void main(String[] args) {
        try {
            Hdfs hdfs = new Hdfs(new File(args[0]));
            System.out.println(hdfs.ports(0) + " " + hdfs.ports(1));
            BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = commands.readLine()) != null; ) System.out.println(hdfs.obey(line.split("\t")));
        } catch (Throwable error) {
            error.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }

    private String ports(int node) {
        return cluster.getNameNodePort(node) + " " + cluster.getNameNode(node).getHttpAddress().getPort();
    }

    private String obey(String[] words) throws Exception {
        FileSystem files = cluster.getFileSystem(active);
        switch (words[0]) {
            case "upload" -> upload(files, new File(words[1]), new Path(words[2]));
            case "chmod" -> files.setPermission(new Path(words[2]), new FsPermission(words[1]));
            case "fail over" -> {
                cluster.transitionToStandby(active);
                cluster.transitionToActive(active = 1 - active);
            }
            case "token" -> {
                return files.getDelegationToken("nobody").encodeToUrlString();
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "done";
    }

    /** Most of the time that a small file takes is spent waiting, so many are written at once. */
    private static void upload(FileSystem files, File source, Path target) throws Exception {
        List<Callable<Long>> copies = new ArrayList<>();
        for (var file : Files.walk(source.toPath()).filter(Files::isRegularFile).toList())
            copies.add(() -> {
                try (OutputStream out = files.create(new Path(target + "/" + source.toPath().relativize(file)))) {
                    return Files.copy(file, out);
                }
            });
        for (Future<Long> copy : UPLOADERS.invokeAll(copies)) copy.get();
    }
}
