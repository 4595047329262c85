/*
 * option_values.h
 *		Reads the values of options and settings as people type them.
 *
 * Each parser returns false for text that it does not understand.
 */
#ifndef PAIMON_OPTIONS_OPTION_VALUES_H
#define PAIMON_OPTIONS_OPTION_VALUES_H

/* The text without the blanks around it; the argument, if it has none. */
extern const char *paimon_trim(const char *text);

/* A duration such as "5s" or "2 minutes"; a bare number is milliseconds. */
extern bool paimon_parse_duration(const char *text, int64 *ms);

/* A whole number above zero. */
extern bool paimon_parse_positive(const char *text, int64 *number);

/* "2/4", the second of four, which gives shard 1 of 4. */
extern bool paimon_parse_shard(const char *text, int *shard, int *nshards);

/* Finds the name that a mistyped one most likely stands for. */
typedef struct PaimonNearest
{
	const char *typed;
	const char *name; /* NULL while no candidate is near enough */
	int			distance;
} PaimonNearest;

extern void paimon_nearest_consider(PaimonNearest *nearest,
									const char	  *candidate);

#endif
