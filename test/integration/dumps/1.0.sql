SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA reports;

ALTER SCHEMA reports OWNER TO postgres;

CREATE EXTENSION IF NOT EXISTS paimon_fdw WITH SCHEMA public;

COMMENT ON EXTENSION paimon_fdw IS 'foreign-data wrapper for Apache Paimon tables';

CREATE SERVER lake FOREIGN DATA WRAPPER paimon_fdw OPTIONS (
    external_locations '/elsewhere',
    invalid_text 'replace',
    max_staleness '5s',
    metastore 'filesystem',
    warehouse '/warehouse',
    writer_time_zone 'GMT+8'
);

ALTER SERVER lake OWNER TO postgres;

CREATE SERVER oss FOREIGN DATA WRAPPER paimon_fdw OPTIONS (
    endpoint '127.0.0.1:1',
    warehouse 'oss://bucket/lake'
);

ALTER SERVER oss OWNER TO postgres;

CREATE USER MAPPING FOR postgres SERVER oss OPTIONS (
    credential_provider 'server'
);

CREATE SERVER rest FOREIGN DATA WRAPPER paimon_fdw OPTIONS (
    catalog_auth 'bearer',
    metastore 'rest',
    uri 'http://127.0.0.1:1',
    warehouse 'catalog'
);

ALTER SERVER rest OWNER TO postgres;

CREATE USER MAPPING FOR postgres SERVER rest OPTIONS (
    bearer_token 'token'
);

CREATE SERVER store FOREIGN DATA WRAPPER paimon_fdw OPTIONS (
    ca_file '/etc/lake.pem',
    endpoint 'http://127.0.0.1:1',
    path_style 'true',
    region 'us-east-1',
    sts_endpoint 'http://127.0.0.1:2',
    warehouse 's3://bucket/lake',
    writer_time_zone 'CST-8'
);

ALTER SERVER store OWNER TO postgres;

CREATE USER MAPPING FOR postgres SERVER store OPTIONS (
    access_key_id 'key',
    external_id 'id',
    role_arn 'arn:aws:iam::1:role/reader',
    secret_access_key 'secret',
    session_token 'token'
);

CREATE USER MAPPING FOR public SERVER store OPTIONS (
    credential_provider 'anonymous'
);

CREATE FOREIGN TABLE public.audited (
    id bigint
)
SERVER lake
OPTIONS (
    branch 'main',
    database 'sales',
    "table" 'orders',
    tag 'audit'
);

ALTER FOREIGN TABLE public.audited OWNER TO postgres;

CREATE FOREIGN TABLE public.orders (
    id bigint NOT NULL,
    customer_id integer,
    status text COLLATE pg_catalog."C",
    amount numeric(10,2),
    created timestamp without time zone
)
SERVER lake
OPTIONS (
    "collation" 'C',
    database 'sales',
    lower_case 'true',
    schema_id '0',
    "table" 'orders',
    views 'reports'
);

ALTER FOREIGN TABLE public.orders OWNER TO postgres;

COMMENT ON FOREIGN TABLE public.orders IS 'One row for each order';

COMMENT ON COLUMN public.orders.amount IS 'In euros, tax included';

CREATE VIEW public.changed AS
 SELECT count(*) AS count
   FROM public.paimon_changes(NULL::public.orders, (3)::bigint, (4)::bigint) paimon_changes(kind, data);

ALTER TABLE public.changed OWNER TO postgres;

CREATE FOREIGN TABLE public.cities (
    city text
)
SERVER lake
OPTIONS (
    location '/warehouse/sales.db/customers'
);
ALTER FOREIGN TABLE public.cities ALTER COLUMN city OPTIONS (
    column_name 'address',
    field_path 'city'
);

ALTER FOREIGN TABLE public.cities OWNER TO postgres;

CREATE FOREIGN TABLE public.moving (
    id bigint
)
SERVER lake
OPTIONS (
    as_of 'yesterday',
    database 'sales',
    "table" 'orders'
);

ALTER FOREIGN TABLE public.moving OWNER TO postgres;

CREATE FOREIGN TABLE public.share (
    id bigint
)
SERVER lake
OPTIONS (
    database 'sales',
    shard '1/2',
    snapshot_id '2',
    "table" 'orders'
);

ALTER FOREIGN TABLE public.share OWNER TO postgres;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE MATERIALIZED VIEW public.statuses AS
 SELECT orders.status,
    count(*) AS count
   FROM public.orders
  GROUP BY orders.status
  WITH NO DATA;

ALTER TABLE public.statuses OWNER TO postgres;

CREATE FOREIGN TABLE public.unclear (
    id bigint
)
SERVER lake
OPTIONS (
    as_of '01/02/2100',
    database 'sales',
    "table" 'orders'
);

ALTER FOREIGN TABLE public.unclear OWNER TO postgres;

CREATE VIEW reports.orders AS
 SELECT orders.id,
    orders.customer_id,
    orders.status,
    orders.amount,
    orders.created
   FROM public.orders;

ALTER TABLE reports.orders OWNER TO postgres;

COMMENT ON VIEW reports.orders IS 'One row for each order';

COMMENT ON COLUMN reports.orders.amount IS 'In euros, tax included';

GRANT ALL ON FUNCTION public.paimon_changes(row_type anyelement, from_snapshot bigint, to_snapshot bigint, OUT kind text, OUT data anyelement) TO pg_monitor;

REFRESH MATERIALIZED VIEW public.statuses;
