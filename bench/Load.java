import java.io.*;
import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.*;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.memory.MemorySegment;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.types.DataTypes;

/**
 * Times Java Paimon's batch writer: Load WAREHOUSE FILE RUNS BUCKETS... It loads the orders of a tab-separated file into the table
 * java.orders_BUCKETS for each number of buckets, where 0 means an append table. It prints the best wall and CPU seconds of each.
 * The rows are in memory before the clock starts.
 */
public final class Load {
    public static void main(String[] args) throws Exception {
        Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(Options.fromMap(Map.of("warehouse", args[0], "cache-enabled", "false"))));
        catalog.createDatabase("java", true);
        Orders orders = new Orders(Paths.get(args[1]));
        for (String buckets : Arrays.copyOfRange(args, 3, args.length)) {
            double wall = Double.MAX_VALUE, cpu = Double.MAX_VALUE;
            for (int run = Integer.parseInt(args[2]); run > 0; run--) {
                BatchWriteBuilder builder = create(catalog, buckets);
                long began = System.nanoTime(), used = cpuNanos();
                try (IOManager spill = IOManager.create(System.getProperty("java.io.tmpdir")); BatchTableWrite write = builder.newWrite()) {
                    write.withIOManager(spill);
                    for (int i = 0; i < orders.count; i++) write.write(orders.row(i));
                    builder.newCommit().commit(write.prepareCommit());
                }
                wall = Math.min(wall, (System.nanoTime() - began) / 1e9);
                cpu = Math.min(cpu, (cpuNanos() - used) / 1e9);
            }
            System.out.println(wall + " " + cpu);
        }
        System.exit(0);
    }

    static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    static BatchWriteBuilder create(Catalog catalog, String buckets) throws Exception {
        Identifier id = Identifier.create("java", "orders_" + buckets);
        Schema.Builder schema = Schema.newBuilder().option("write-only", "true")
                .column("id", DataTypes.BIGINT()).column("customer", DataTypes.BIGINT()).column("status", DataTypes.STRING())
                .column("amount", DataTypes.DECIMAL(12, 2)).column("created", DataTypes.TIMESTAMP(3)).column("note", DataTypes.STRING());
        if (!buckets.equals("0")) schema.primaryKey("id").option("bucket", buckets);
        catalog.dropTable(id, true);
        catalog.createTable(id, schema.build(), false);
        return catalog.getTable(id).newBatchWriteBuilder();
    }

    /** The file's bytes, and for each line its four numbers and the places of its two strings. None of it burdens the collector. */
    static final class Orders {
        final MemorySegment[] text;
        final LongBuffer numbers;
        final IntBuffer places;
        int count;

        Orders(Path file) throws IOException {
            ByteBuffer bytes = FileChannel.open(file).map(FileChannel.MapMode.READ_ONLY, 0, Files.size(file));
            text = new MemorySegment[] {MemorySegment.wrapOffHeapMemory(bytes)};
            for (int at = 0; at < bytes.limit(); at++) if (bytes.get(at) == '\n') count++;
            numbers = ByteBuffer.allocateDirect(4 * Long.BYTES * count).order(ByteOrder.nativeOrder()).asLongBuffer();
            places = ByteBuffer.allocateDirect(3 * Integer.BYTES * count).order(ByteOrder.nativeOrder()).asIntBuffer();
            for (int at = 0; at < bytes.limit(); at++) {
                for (int field = 0; field < 4; field++, at++) {
                    long number = 0;
                    while (bytes.get(at) != '\t') number = number * 10 + bytes.get(at++) - '0';
                    numbers.put(number);
                }
                for (places.put(at); bytes.get(at) != '\t'; ) at++;
                for (places.put(at); bytes.get(at) != '\n'; ) at++;
                places.put(at);
            }
        }

        InternalRow row(int i) {
            int status = places.get(3 * i), tab = places.get(3 * i + 1), end = places.get(3 * i + 2);
            return GenericRow.of(numbers.get(4 * i), numbers.get(4 * i + 1), BinaryString.fromAddress(text, status, tab - status),
                    Decimal.fromUnscaledLong(numbers.get(4 * i + 2), 12, 2), Timestamp.fromEpochMillis(numbers.get(4 * i + 3)),
                    BinaryString.fromAddress(text, tab + 1, end - tab - 1));
        }
    }
}
