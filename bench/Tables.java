import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.time.LocalDate;
import java.util.*;
import java.util.function.*;
import java.util.stream.*;
import org.apache.paimon.Snapshot;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.manifest.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.stats.SimpleStats;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.Pair;

/**
 * Writes one table of the benchmarks with Java Paimon's default file settings: Tables WAREHOUSE DATABASE TABLE SCALE [FILE COLUMNS].
 * With the last two, it loads a file of tpchgen.
 */
public final class Tables {
    static final String[] STATUSES = {"new", "paid", "shipped", "delivered", "returned"};
    static final SplittableRandom RANDOM = new SplittableRandom(1);
    static final String[] WORDS = Stream.generate(() -> Long.toString(RANDOM.nextLong(1L << (15 + RANDOM.nextInt(25))), 36)).limit(5000).toArray(String[]::new);
    static Catalog catalog;
    static Identifier id;

    public static void main(String[] args) throws Exception {
        catalog = CatalogFactory.createCatalog(CatalogContext.create(Options.fromMap(Map.of("warehouse", args[0], "cache-enabled", "false"))));
        catalog.createDatabase(args[1], true);
        id = Identifier.create(args[1], args[2]);
        catalog.dropTable(id, true);
        double scale = Double.parseDouble(args[3]);
        if (args.length > 4) load(args[4], args[5]);
        else switch (args[2]) {
            case "orders" -> orders((long) (5e6 * scale), 8);
            case "orders_dynamic" -> orders((long) (5e6 * scale), -1);
            case "orders_compacted" -> compact(orders((long) (5e6 * scale), 8));
            case "orders_orc" -> compact(orders((long) (5e6 * scale), 8, "file.format", "orc"));
            case "orders_avro" -> compact(orders((long) (5e6 * scale), 8, "file.format", "avro"));
            case "profiles" -> profiles((long) (2e6 * scale));
            case "totals" -> totals((long) (2e6 * scale));
            case "metrics" -> metrics((long) (5e6 * scale));
            case "wide" -> wide((long) (1e6 * scale));
            case "many_files" -> manyFiles((int) (4_890_000 * scale));
            default -> throw new IllegalArgumentException(args[2]);
        }
        System.exit(0);
    }

    /** A compacted base, then three commits that each update a scattered 1%. Dynamic buckets overlap, as when keys arrive in no order. */
    static FileStoreTable orders(long rows, int buckets, String... options) throws Exception {
        FileStoreTable table = create("id BIGINT; customer BIGINT; status STRING; amount DECIMAL(12,2); created TIMESTAMP(3); note STRING", "id", "",
                Stream.concat(Stream.of("bucket", "" + buckets), Stream.of(options)).toArray(String[]::new));
        LongFunction<InternalRow> order = key -> GenericRow.of(key, RANDOM.nextLong(rows / 10), BinaryString.fromString(STATUSES[RANDOM.nextInt(5)]),
                Decimal.fromUnscaledLong(RANDOM.nextLong(1_000_000), 12, 2), Timestamp.fromEpochMillis(1_704_067_200_000L + key * 6000 + RANDOM.nextInt(6000)), words(6));
        ToIntFunction<InternalRow> bucket = buckets > 0 ? null : row -> (int) (row.getLong(0) * 7919 % rows / 2_000_000);
        write(table, LongStream.range(0, rows).mapToObj(order), bucket);
        compact(table);
        for (int commit = 0; commit < 3; commit++) write(table, RANDOM.split().longs(rows / 100, 0, rows).mapToObj(order), bucket);
        return table;
    }

    /** Partial updates: a compacted base, then three commits that each set one column of a scattered 10%. */
    static void profiles(long rows) throws Exception {
        FileStoreTable table = create("id BIGINT; status STRING; seen TIMESTAMP(3); score BIGINT", "id", "", "bucket", "8", "merge-engine", "partial-update");
        LongFunction<GenericRow> profile = key -> GenericRow.of(key, BinaryString.fromString(STATUSES[RANDOM.nextInt(5)]), instant(), RANDOM.nextLong(1000));
        write(table, LongStream.range(0, rows).mapToObj(profile), null);
        compact(table);
        for (int column : new int[] {1, 2, 3})
            write(table, RANDOM.split().longs(rows / 10, 0, rows).mapToObj(key -> {
                GenericRow update = GenericRow.of(key, null, null, null);
                update.setField(column, profile.apply(key).getField(column));
                return update;
            }), null);
    }

    /** Running aggregates: a compacted base, then three commits that each add to a scattered 10%. */
    static void totals(long rows) throws Exception {
        FileStoreTable table = create("id BIGINT; visits BIGINT; seen TIMESTAMP(3); spent DECIMAL(18,2)", "id", "", "bucket", "8", "merge-engine", "aggregation",
                "fields.visits.aggregate-function", "sum", "fields.seen.aggregate-function", "max", "fields.spent.aggregate-function", "sum");
        LongFunction<InternalRow> visit = key -> GenericRow.of(key, RANDOM.nextLong(1, 20), instant(), Decimal.fromUnscaledLong(RANDOM.nextLong(100_000), 18, 2));
        write(table, LongStream.range(0, rows).mapToObj(visit), null);
        compact(table);
        for (int commit = 0; commit < 3; commit++) write(table, RANDOM.split().longs(rows / 10, 0, rows).mapToObj(visit), null);
    }

    static void metrics(long rows) throws Exception {
        FileStoreTable table = create("host STRING; feature INT; minute INT; reading BIGINT", "host feature minute", "", "bucket", "8", "bucket-key", "host");
        write(table, LongStream.range(0, rows).mapToObj(n -> GenericRow.of(
                BinaryString.fromString("host-" + n / 5000), (int) (n / 100 % 50), (int) (n % 100), RANDOM.nextLong(1_000_000))), null);
        compact(table);
    }

    /** About 1 kB a row. Each tag marks five scattered rows, so statistics prune nothing. */
    static void wide(long rows) throws Exception {
        FileStoreTable table = create("id BIGINT; tag INT" + IntStream.range(0, 10).mapToObj(n -> "; text" + n + " STRING").collect(Collectors.joining()), "", "");
        write(table, LongStream.range(0, rows).mapToObj(n -> GenericRow.of(
                Stream.concat(Stream.of(n, (int) (n * 7919 % (rows / 5))), Stream.generate(() -> words(15)).limit(10)).toArray())), null);
    }

    /** Makes an append table. */
    static void load(String file, String columns) throws Exception {
        FileStoreTable table = create(columns, "", "", "bucket", "-1");
        List<DataType> types = table.rowType().getFieldTypes();
        write(table, Files.lines(Paths.get(file)).map(line -> line.split("\\|")).map(cells -> GenericRow.of(IntStream.range(0, types.size()).mapToObj(i -> switch (types.get(i).getTypeRoot()) {
            case BIGINT -> (Object) Long.parseLong(cells[i]);
            case INTEGER -> Integer.parseInt(cells[i]);
            case DECIMAL -> Decimal.fromBigDecimal(new BigDecimal(cells[i]), 15, 2);
            case DATE -> (int) LocalDate.parse(cells[i]).toEpochDay();
            default -> BinaryString.fromString(cells[i]);
        }).toArray())), null);
    }

    /**
     * 60 partitions of 1,000 buckets, each given one file by every import, so that no manifest can be skipped by partition.
     * Snapshot 1 holds real rows (region 7, ids 0 to 19). Snapshot 2 adds the entries and snapshot 3 another 1,000;
     * their files do not exist and their ids start at 1,000,000, so only a query that prunes can succeed.
     */
    static void manyFiles(int entries) throws Exception {
        FileStoreTable table = create("region INT; id BIGINT; amount BIGINT; note STRING", "region id", "region", "bucket", "1000");
        write(table, LongStream.range(0, 20).mapToObj(key -> GenericRow.of(7, key, key * 10, words(2))), null);
        InternalRowSerializer partitions = new InternalRowSerializer(DataTypes.INT()), keys = new InternalRowSerializer(DataTypes.BIGINT()), values = new InternalRowSerializer(table.rowType());
        IntFunction<ManifestEntry> entry = n -> {
            int region = n / 1000 % 60;
            long low = (n / 60_000 + 1) * 1_000_000L + RANDOM.nextInt(1000), high = low + 990_000 + RANDOM.nextInt(1000), rows = 900 + RANDOM.nextInt(200);
            BinaryRow first = keys.toBinaryRow(GenericRow.of(low)).copy(), last = keys.toBinaryRow(GenericRow.of(high)).copy();
            SimpleStats stats = new SimpleStats(values.toBinaryRow(GenericRow.of(region, low, RANDOM.nextLong(100), words(2))).copy(),
                    values.toBinaryRow(GenericRow.of(region, high, 999_000 + RANDOM.nextLong(1000), BinaryString.fromString("zz" + words(1)))).copy(),
                    BinaryArray.fromLongArray(new Long[] {0L, 0L, 0L, 0L}));
            return ManifestEntry.create(FileKind.ADD, partitions.toBinaryRow(GenericRow.of(region)).copy(), n % 1000, 1000, DataFileMeta.create(
                    "data-" + new UUID(RANDOM.nextLong(), RANDOM.nextLong()) + "-0.parquet", rows * 30 + RANDOM.nextInt(999), rows, first, last,
                    new SimpleStats(first, last, BinaryArray.fromLongArray(new Long[] {0L})), stats, n / 60_000 * 2000L, n / 60_000 * 2000L + rows, 0, 5,
                    0L, null, FileSource.COMPACT, null, null, null));
        };
        addSnapshot(table, 0, entries, entry);
        addSnapshot(table, entries, entries + 1000, entry);
    }

    /** Commits entries by hand: a real commit would check each against the millions before it. */
    static void addSnapshot(FileStoreTable table, int from, int to, IntFunction<ManifestEntry> entry) throws Exception {
        Snapshot previous = table.latestSnapshot().orElseThrow();
        ManifestList lists = table.store().manifestListFactory().create();
        List<ManifestFileMeta> added = new ArrayList<>();
        for (int start = from; start < to; start += 60_000)
            added.addAll(table.store().manifestFileFactory().create().write(IntStream.range(start, Math.min(to, start + 60_000)).mapToObj(entry).toList()));
        Pair<String, Long> base = lists.write(lists.readDataManifests(previous)), delta = lists.write(added);
        ObjectNode snapshot = (ObjectNode) new ObjectMapper().readTree(previous.toJson());
        snapshot.put("id", previous.id() + 1).put("uuid", UUID.randomUUID().toString()).put("timeMillis", System.currentTimeMillis())
                .put("baseManifestList", base.getLeft()).put("baseManifestListSize", base.getRight())
                .put("deltaManifestList", delta.getLeft()).put("deltaManifestListSize", delta.getRight())
                .put("deltaRecordCount", (to - from) * 1000L).put("totalRecordCount", previous.totalRecordCount() + (to - from) * 1000L);
        Files.writeString(new File(table.snapshotManager().snapshotPath(previous.id() + 1).toUri().getPath()).toPath(), snapshot.toPrettyString());
        table.snapshotManager().commitLatestHint(previous.id() + 1);
    }

    static FileStoreTable create(String columns, String key, String partition, String... options) throws Exception {
        Schema.Builder schema = Schema.newBuilder().option("write-only", "true");
        for (String column : columns.split("; ")) schema.column(column.split(" ")[0], DataTypeJsonParser.parseAtomicTypeSQLString(column.split(" ")[1]));
        if (!key.isEmpty()) schema.primaryKey(key.split(" "));
        if (!partition.isEmpty()) schema.partitionKeys(partition);
        for (int i = 0; i < options.length; i += 2) schema.option(options[i], options[i + 1]);
        catalog.createTable(id, schema.build(), false);
        return (FileStoreTable) catalog.getTable(id);
    }

    static void write(FileStoreTable table, Stream<? extends InternalRow> rows, ToIntFunction<InternalRow> bucket) throws Exception {
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        try (IOManager spill = IOManager.create(System.getProperty("java.io.tmpdir")); BatchTableWrite write = builder.newWrite()) {
            write.withIOManager(spill);
            for (Iterator<? extends InternalRow> each = rows.iterator(); each.hasNext(); ) {
                InternalRow row = each.next();
                if (bucket == null) write.write(row);
                else write.write(row, bucket.applyAsInt(row));
            }
            builder.newCommit().commit(write.prepareCommit());
        }
    }

    static void compact(FileStoreTable table) throws Exception {
        BatchWriteBuilder builder = table.copy(Map.of("write-only", "false")).newBatchWriteBuilder();
        try (BatchTableWrite write = builder.newWrite()) {
            for (int bucket : table.newSnapshotReader().read().dataSplits().stream().map(DataSplit::bucket).distinct().toList()) write.compact(BinaryRow.EMPTY_ROW, bucket, true);
            builder.newCommit().commit(write.prepareCommit());
        }
    }

    static Timestamp instant() {
        return Timestamp.fromEpochMillis(1_704_067_200_000L + RANDOM.nextLong(30_000_000_000L));
    }

    static BinaryString words(int count) {
        StringJoiner text = new StringJoiner(" ");
        for (int i = 0; i < count; i++) text.add(WORDS[RANDOM.nextInt(WORDS.length)]);
        return BinaryString.fromString(text.toString());
    }
}
