/*
 * settings.h
 *		The paimon_fdw.* settings.
 */
#ifndef PAIMON_OPTIONS_SETTINGS_H
#define PAIMON_OPTIONS_SETTINGS_H

#include "io/io.h"

extern bool	 paimon_enable_key_lookup;
extern bool	 paimon_enable_late_materialization;
extern bool	 paimon_enable_prefetch;
extern bool	 paimon_enable_batched_join;
extern bool	 paimon_enable_aggregate_pushdown;
extern bool	 paimon_enable_hash_join;
extern bool	 paimon_enable_sort;
extern bool	 paimon_enable_window;
extern bool	 paimon_enable_subquery;
extern int	 paimon_prefetch_range_size; /* sizes are in kilobytes */
extern int	 paimon_prefetch_hole_size;
extern int	 paimon_prefetch_memory;
extern int	 paimon_max_connections;
extern int	 paimon_max_bytes_read;
extern int	 paimon_max_scan_memory;
extern int	 paimon_write_buffer_size;
extern int	 paimon_manifest_cache_size;
extern int	 paimon_manifest_cache_snapshots;
extern int	 paimon_page_cache_size;
extern bool	 paimon_cache_first_scan;
extern int	 paimon_disk_cache_size;
extern char *paimon_disk_cache_directory;
extern int	 paimon_max_staleness; /* in milliseconds */
extern char *paimon_as_of;

/* Defines the settings, once, as the library loads. */
extern void paimon_define_settings(void);

/* The present settings, as the I/O layer takes them. */
extern PmIoSettings paimon_io_settings(void);

/* While the library loads: a setting that was given a value before, or NULL. */
extern const struct config_generic *paimon_early_setting(const char *name);

/* Raises for a value that PostgreSQL has let pass. */
extern pm_noreturn void paimon_report_setting(const char *name,
											  const char *value,
											  const char *problem);

#endif
