import java.sql.*;
import java.util.*;
import org.postgresql.PGStatement;

/** Uses the demo through pgJDBC, and prints one "name=value" line for each thing it finds: Jdbc URL USER */
public final class Jdbc {
    public static void main(String[] args) throws Exception {
        try (Connection connection = DriverManager.getConnection(args[0], args[1], "")) {
            metadata(connection.getMetaData());
            prepared(connection);
            arrays(connection);
            fetchSize(connection);
            joins(connection);
        }
    }

    static void metadata(DatabaseMetaData meta) throws SQLException {
        print("tables", meta.getTables(null, "public", "%", new String[] {"FOREIGN TABLE"}), "TABLE_NAME");
        print("views", meta.getTables(null, "reports", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME");
        print("remarks", meta.getTables(null, "public", "orders", null), "REMARKS");
        print("types", meta.getColumns(null, "public", "orders", "%"), "TYPE_NAME");
        print("scale", meta.getColumns(null, "public", "orders", "amount"), "DECIMAL_DIGITS");
        print("column_remarks", meta.getColumns(null, "public", "orders", "amount"), "REMARKS");
        print("keys", meta.getPrimaryKeys(null, "public", "orders"), "COLUMN_NAME");
        print("indexes", meta.getIndexInfo(null, "public", "orders", false, true), "INDEX_NAME");
    }

    /** The driver prepares on the server, and takes binary results, from the fifth run; the server may then plan generically. */
    static void prepared(Connection connection) throws SQLException {
        try (PreparedStatement lookup = connection.prepareStatement("SELECT amount, created FROM orders WHERE id = ?")) {
            StringJoiner found = new StringJoiner(",");
            for (int run = 0; run < 15; run++) {
                lookup.setInt(1, new int[] {7, 1042, 99871}[run % 3]);
                try (ResultSet row = lookup.executeQuery()) {
                    while (row.next()) found.add(row.getBigDecimal(1) + " " + row.getObject(2, java.time.LocalDateTime.class));
                }
            }
            System.out.println("prepared=" + found);
            System.out.println("on_server=" + lookup.unwrap(PGStatement.class).isUseServerPrepare());
        }
    }

    static void arrays(Connection connection) throws SQLException {
        try (PreparedStatement lookup = connection.prepareStatement("SELECT id FROM orders WHERE id = ANY (?) ORDER BY id")) {
            lookup.setArray(1, connection.createArrayOf("bigint", new Long[] {99871L, null, 7L, -1L, 7L}));
            print("array", lookup.executeQuery(), "id");
        }
    }

    /** Two portals are read in turns, a few rows at a time. */
    static void fetchSize(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        try (Statement first = connection.createStatement(); Statement second = connection.createStatement()) {
            first.setFetchSize(7);
            second.setFetchSize(500);
            ResultSet ids = first.executeQuery("SELECT id FROM orders"), customers = second.executeQuery("SELECT customer_id FROM orders");
            long idSum = 0, customerSum = 0;
            while (ids.next() && customers.next()) {
                idSum += ids.getLong(1);
                customerSum += customers.getInt(1);
            }
            System.out.println("fetched=" + idSum + "," + customerSum);
        }
        connection.commit();
    }

    /** One statement under a generic plan: its portal is read a row at a time, and in every other run left after the first. */
    static void joins(Connection connection) throws SQLException {
        connection.createStatement().execute("SET plan_cache_mode = force_generic_plan");
        String sql = "SELECT country || ':' || count(*) AS line FROM orders o JOIN customers c ON c.id = o.customer_id WHERE status = ? GROUP BY country ORDER BY country";
        try (PreparedStatement join = connection.prepareStatement(sql)) {
            join.setFetchSize(1);
            for (int run = 0; run < 12; run++) {
                join.setString(1, new String[] {"paid", "returned", "shipped"}[run % 3]);
                try (ResultSet rows = join.executeQuery()) {
                    if (run % 2 == 0) rows.next();
                    else print("join_" + run, rows, "line");
                }
            }
        }
        connection.commit();
    }

    static void print(String name, ResultSet rows, String column) throws SQLException {
        StringJoiner values = new StringJoiner(",");
        while (rows.next()) values.add(rows.getString(column));
        System.out.println(name + "=" + values);
    }
}
