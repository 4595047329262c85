import java.io.BufferedReader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.*;
import org.apache.paimon.append.*;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.migrate.FileMetaUtils;
import org.apache.paimon.operation.BaseAppendFileStoreWrite;
import org.apache.paimon.schema.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.types.*;

/**
 * Runs recipes, one table a line. A table whose recipe Java rejects is reported and dropped.
 * A caller that sends steps one by one adds "acknowledge", and gets "done" back.
 */
public final class Write {
    static final ObjectMapper JSON = new ObjectMapper();
    private final Catalog catalog;
    private final Identifier id;

    private Write(Catalog catalog, Identifier id) {
        this.catalog = catalog;
        this.id = id;
    }

    public static void main(String[] args) throws Exception {
        Catalog catalog = open(args[0]);
        BufferedReader recipes = Files.newBufferedReader(Paths.get(args[1]));
        for (String line; (line = recipes.readLine()) != null; ) {
            JsonNode recipe = JSON.readTree(line);
            Identifier id = Identifier.create(recipe.get("database").asText(), recipe.get("table").asText());
            catalog.createDatabase(id.getDatabaseName(), true);
            try {
                for (JsonNode step : recipe.get("steps")) new Write(catalog, id).run(step);
                if (recipe.has("acknowledge")) System.out.println("done");
            } catch (Exception | LinkageError e) {
                System.err.println("rejected " + id.getFullName() + ": " + rootCause(e));
                if (recipe.has("acknowledge")) System.exit(1);
                catalog.dropTable(id, true);
            }
        }
        System.exit(0);
    }

    static Catalog open(String warehouse) {
        org.apache.paimon.options.Options options = new org.apache.paimon.options.Options();
        options.set("warehouse", new Path(Paths.get(warehouse).toAbsolutePath().toUri()).toString());
        options.set("cache-enabled", "false");
        for (String name : System.getProperties().stringPropertyNames())
            if (name.startsWith("catalog.")) options.set(name.substring("catalog.".length()), System.getProperty(name));
        return CatalogFactory.createCatalog(CatalogContext.create(options));
    }

    static String rootCause(Throwable error) {
        return error.getCause() == null ? error.toString().lines().findFirst().orElse("") : rootCause(error.getCause());
    }

    private void run(JsonNode step) throws Exception {
        String name = step.path("name").asText();
        switch (step.get("op").asText()) {
            case "create" -> create(step);
            case "write" -> write(table(step), step);
            case "compact" -> compact(table(step), step.get("full").asBoolean());
            case "compact_small_files" -> compactSmallFiles(table(step));
            case "migrate" -> migrate(table(step), step.get("format").asText(), name);
            case "mask" -> RowEdits.mask(table(step), step.get("every").asInt(), step.get("offset").asInt());
            case "patch" -> RowEdits.patch(table(step), strings(step.get("columns")), step.get("values"));
            case "global_index" -> GlobalIndexes.build(table(step), step.get("kind").asText(), name);
            case "alter" -> catalog.alterTable(id, change(step), false);
            case "tag" -> table(step).createTag(name);
            case "branch" -> table(step).createBranch(name, step.get("tag").asText());
            case "rollback" -> table(step).rollbackTo(step.get("snapshot").asLong());
            case "expire" -> table(step).copy(Map.of("snapshot.num-retained.min", "1", "snapshot.num-retained.max", "1"))
                    .newCommit("expire").expireSnapshots();
            case "compact_manifests" -> table(step).newBatchWriteBuilder().newCommit().compactManifests();
            default -> throw new IllegalArgumentException("unknown step " + step.get("op"));
        }
    }

    private FileStoreTable table(JsonNode step) throws Exception {
        FileStoreTable table = (FileStoreTable) catalog.getTable(id);
        if (step.hasNonNull("branch")) table = table.switchToBranch(step.get("branch").asText());
        return step.has("options") ? table.copy(options(step.get("options"))) : table;
    }

    private void create(JsonNode step) throws Exception {
        Schema.Builder schema = Schema.newBuilder();
        for (JsonNode field : step.get("fields"))
            schema.column(field.get("name").asText(), DataTypeJsonParser.parseDataType(field.get("type")), field.path("description").textValue());
        schema.comment(step.path("comment").textValue());
        schema.primaryKey(strings(step.get("key"))).partitionKeys(strings(step.get("partition"))).options(options(step.get("options")));
        catalog.createTable(id, schema.build(), false);
    }

    /** Each row is [kind, bucket or null, values]. */
    private static void write(FileStoreTable table, JsonNode step) throws Exception {
        if (step.has("rows_per_file")) {
            writeSmallFiles(table, step.get("rows"), step.get("rows_per_file").asInt());
            return;
        }
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        if (step.path("overwrite").asBoolean()) builder = builder.withOverwrite();
        try (IOManager spill = IOManager.create(System.getProperty("java.io.tmpdir"));
                BatchTableWrite write = builder.newWrite();
                BatchTableCommit commit = builder.newCommit()) {
            ((TableWrite) write).withIOManager(spill);
            for (JsonNode entry : step.get("rows")) {
                GenericRow row = (GenericRow) Values.fromJson(entry.get(2), table.rowType());
                row.setRowKind(RowKind.fromShortString(entry.get(0).asText()));
                if (entry.get(1).isNull()) write.write(row);
                else write.write(row, entry.get(1).asInt());
            }
            commit.commit(write.prepareCommit());
        }
    }

    /** Flushes after every few rows, but commits once. */
    private static void writeSmallFiles(FileStoreTable table, JsonNode rows, int rowsPerFile) throws Exception {
        StreamWriteBuilder builder = table.newStreamWriteBuilder();
        List<CommitMessage> messages = new ArrayList<>();
        try (StreamTableWrite write = builder.newWrite(); StreamTableCommit commit = builder.newCommit()) {
            for (int i = 1; i <= rows.size(); i++) {
                write.write((GenericRow) Values.fromJson(rows.get(i - 1).get(2), table.rowType()));
                if (i % rowsPerFile == 0 || i == rows.size()) messages.addAll(write.prepareCommit(false, 0));
            }
            commit.commit(0, messages);
        }
    }

    private static void compact(FileStoreTable table, boolean full) throws Exception {
        Set<Map.Entry<BinaryRow, Integer>> buckets = new LinkedHashSet<>();
        for (Object split : table.newSnapshotReader().read().splits()) buckets.add(Map.entry(((DataSplit) split).partition(), ((DataSplit) split).bucket()));
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        try (IOManager spill = IOManager.create(System.getProperty("java.io.tmpdir"));
                BatchTableWrite write = builder.newWrite();
                BatchTableCommit commit = builder.newCommit()) {
            ((TableWrite) write).withIOManager(spill);
            for (Map.Entry<BinaryRow, Integer> bucket : buckets) write.compact(bucket.getKey(), bucket.getValue(), full);
            commit.commit(write.prepareCommit());
        }
    }

    /** For an append table without buckets. */
    private static void compactSmallFiles(FileStoreTable table) throws Exception {
        BaseAppendFileStoreWrite write = (BaseAppendFileStoreWrite) table.store().newWrite("compact");
        List<CommitMessage> messages = new ArrayList<>();
        for (AppendCompactTask task : new AppendCompactCoordinator(table, false).run()) messages.add(task.doCompact(table, write));
        write.close();
        try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }

    /** Moves a folder of another program's files into an unpartitioned append table, as Hive migration does. */
    private static void migrate(FileStoreTable table, String format, String folder) throws Exception {
        Path bucket = new Path(table.location(), "bucket-0");
        table.fileIO().mkdirs(bucket);
        List<DataFileMeta> files = FileMetaUtils.construct(table.fileIO(), format, folder, table, file -> true, bucket, new HashMap<>());
        table.newBatchWriteBuilder().newCommit().commit(List.of(FileMetaUtils.createCommitMessage(BinaryRow.EMPTY_ROW, -1, files)));
    }

    private static SchemaChange change(JsonNode step) {
        String name = step.get("name").asText();
        String[] path = name.split("/");
        JsonNode to = step.get("to");
        boolean nested = path.length > 1;
        return switch (step.get("change").asText()) {
            case "set" -> SchemaChange.setOption(name, to.asText());
            case "add" -> nested ? SchemaChange.addColumn(path, DataTypeJsonParser.parseDataType(to), null, null)
                    : SchemaChange.addColumn(name, DataTypeJsonParser.parseDataType(to));
            case "drop" -> nested ? SchemaChange.dropColumn(path) : SchemaChange.dropColumn(name);
            case "rename" -> nested ? SchemaChange.renameColumn(path, to.asText()) : SchemaChange.renameColumn(name, to.asText());
            case "retype" -> nested ? SchemaChange.updateColumnType(path, DataTypeJsonParser.parseDataType(to), false)
                    : SchemaChange.updateColumnType(name, DataTypeJsonParser.parseDataType(to));
            case "first" -> SchemaChange.updateColumnPosition(SchemaChange.Move.first(name));
            default -> throw new IllegalArgumentException("unknown change " + step.get("change"));
        };
    }

    private static List<String> strings(JsonNode json) {
        List<String> strings = new ArrayList<>();
        json.forEach(item -> strings.add(item.asText()));
        return strings;
    }

    private static Map<String, String> options(JsonNode json) {
        Map<String, String> options = new HashMap<>();
        json.fields().forEachRemaining(option -> options.put(option.getKey(), option.getValue().asText()));
        return options;
    }
}
