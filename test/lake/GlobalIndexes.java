import java.util.*;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.globalindex.KeySerializer;
import org.apache.paimon.globalindex.sorted.SortedGlobalIndexWriter;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;
import org.apache.paimon.utils.Range;

/** Does the work of Flink's and Spark's create_global_index procedures. */
final class GlobalIndexes {
    /** Indexes a column of an unpartitioned table, whose row ids have no gaps, as one range. */
    static void build(FileStoreTable table, String kind, String column) throws Exception {
        long snapshot = table.latestSnapshot().orElseThrow().id();
        DataType type = table.rowType().getField(column).type();
        RowType read = SpecialFields.rowTypeWithRowId(table.rowType()).project(List.of(column, SpecialFields.ROW_ID.name()));
        InternalRow.FieldGetter getter = InternalRow.createFieldGetter(type, 0);
        List<InternalRow> rows = new ArrayList<>();
        table.newReadBuilder().withReadType(read).newRead().createReader(table.newReadBuilder().newScan().plan())
                .forEachRemaining(row -> rows.add(GenericRow.of(InternalRowUtils.copy(getter.getFieldOrNull(row), type), row.getLong(1))));
        LongSummaryStatistics ids = rows.stream().mapToLong(row -> row.getLong(1)).summaryStatistics();
        rows.sort(Comparator.comparing(getter::getFieldOrNull, Comparator.nullsFirst(KeySerializer.create(type).createComparator())));
        List<CommitMessage> messages = new SortedGlobalIndexWriter(table, kind).withIndexFields(List.of(column))
                .buildForSinglePartition(new Range(ids.getMin(), ids.getMax()), BinaryRow.EMPTY_ROW, rows.iterator(), snapshot);
        try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }
}
