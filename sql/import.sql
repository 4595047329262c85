\i test/prelude.sql
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION relations(schema regnamespace) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', quote_ident(relname), replace(ftoptions::text, current_setting('test.warehouse'), ''), obj_description(oid))
    FROM pg_class LEFT JOIN pg_foreign_table ON ftrelid = oid WHERE relnamespace = schema ORDER BY relname
$$;
CREATE FUNCTION columns(relation regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod), nullif(nullif(attcollation, 0), 100)::regcollation,
                     CASE WHEN attnotnull THEN 'NOT NULL' END, attfdwoptions, col_description(attrelid, attnum))
    FROM pg_attribute WHERE attrelid = relation AND attnum > 0 ORDER BY attnum
$$;

-- Types, comments, and NOT NULL for keys.
CREATE SCHEMA shop;
IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO shop;
SELECT relations('shop');
SELECT columns('shop.orders');
SELECT columns('shop.customers');

-- LIMIT TO, EXCEPT, and options that are handed down.
CREATE SCHEMA audit;
IMPORT FOREIGN SCHEMA sales LIMIT TO (orders, customer) FROM SERVER lake INTO audit OPTIONS (tag 'audit', max_staleness '5s');
IMPORT FOREIGN SCHEMA sales EXCEPT (orders, page_views, absent) FROM SERVER lake INTO audit OPTIONS (collation 'C');
SELECT relations('audit');
SELECT columns('audit.customers');
SELECT (SELECT count(*) FROM audit.orders), (SELECT count(*) FROM shop.orders);

-- The columns are those of the snapshot that the options choose.
CREATE SCHEMA first;
IMPORT FOREIGN SCHEMA evolution LIMIT TO (parquet_append_columns) FROM SERVER lake INTO first OPTIONS (snapshot_id '1');
IMPORT FOREIGN SCHEMA evolution LIMIT TO (parquet_append_columns) FROM SERVER lake INTO public;
SELECT string_agg(c, ', ') FROM columns('first.parquet_append_columns') c;
SELECT string_agg(c, ', ') FROM columns('parquet_append_columns') c;

-- A database's folder, and a view for each table.
CREATE SCHEMA folder;
\set folder :warehouse /sales.db
IMPORT FOREIGN SCHEMA anything FROM SERVER lake INTO folder OPTIONS (location :'folder', views 'Power BI');
SELECT relations('folder');
SELECT relations('"Power BI"');
SELECT columns('"Power BI".orders');
SELECT count(*) FROM "Power BI".orders;

-- Long, colliding, reserved and hostile names; a table that cannot be read stops no other.
CREATE SCHEMA odd;
IMPORT FOREIGN SCHEMA awkward EXCEPT (rbm64, hll_sketch, theta_sketch) FROM SERVER lake INTO odd;
SELECT relations('odd');
SELECT columns('odd.hostile');
SELECT columns('odd.reserved');
SELECT * FROM odd.reserved;
SELECT columns('odd.a_name_that_is_longer_than_the_sixty_three_bytes_of_an_identi_2');
SELECT * FROM odd.a_name_that_is_longer_than_the_sixty_three_bytes_of_an_identi_2;

-- Folded names yield to those that need no folding, whichever tables are listed.
CREATE SCHEMA folded;
IMPORT FOREIGN SCHEMA awkward LIMIT TO ("CamelCase") FROM SERVER lake INTO folded OPTIONS (lower_case 'true');
SELECT relations('folded');
SELECT columns('folded.camelcase_2');
SELECT userid_2, userid, name FROM folded.camelcase_2;

-- Bad input.
SELECT error_of('IMPORT FOREIGN SCHEMA ' || rest) FROM (VALUES
    ($$nowhere FROM SERVER lake INTO public$$),
    ($$"sales.db" FROM SERVER lake INTO public$$),
    ($$sales FROM SERVER lake INTO shop$$),
    ($$sales FROM SERVER lake INTO public OPTIONS (lowercase 'true')$$),
    ($$sales FROM SERVER lake INTO public OPTIONS ("table" 'orders')$$),
    ($$sales FROM SERVER lake INTO public OPTIONS (tag 'a', tag 'b')$$),
    ($$sales FROM SERVER lake INTO public OPTIONS (collation 'klingon')$$),
    ($$sales FROM SERVER lake INTO public OPTIONS (views 'public')$$)) imports (rest);
