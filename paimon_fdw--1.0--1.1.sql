\echo Use "ALTER EXTENSION paimon_fdw UPDATE TO '1.1'" to load this file. \quit
