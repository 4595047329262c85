/*
 * host.c
 *		Gives the lower layers a backend's errors, waits and time zones.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "base/host.h"
#include "postgres/host.h"

/* Java's limit on a fixed offset. */
#define MAX_OFFSET_HOURS 18

/* Times beyond this many seconds from 1970 take the zone's offset there. */
#define MAX_ZONE_SECONDS INT64_C(100000000000000)

/* A zone of the time zone database or, where that is NULL, a fixed offset. */
typedef struct Zone
{
	pg_tz *rules;
	int32  offset;
} Zone;

StaticAssertDecl(sizeof(ErrorContextCallback) <= offsetof(PmFileScope, path),
				 "a file scope has no room for its callback");

static const int sqlstates[] = {
	[PM_ERROR_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
	[PM_ERROR_CORRUPT] = ERRCODE_DATA_CORRUPTED,
	[PM_ERROR_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
	[PM_ERROR_QUOTA] = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
	[PM_ERROR_IO] = ERRCODE_IO_ERROR,
	[PM_ERROR_NO_FILE] = ERRCODE_UNDEFINED_FILE,
	[PM_ERROR_NO_DATABASE] = ERRCODE_FDW_SCHEMA_NOT_FOUND,
	[PM_ERROR_NO_TABLE] = ERRCODE_FDW_TABLE_NOT_FOUND,
	[PM_ERROR_NO_COLUMN] = ERRCODE_FDW_COLUMN_NAME_NOT_FOUND,
	[PM_ERROR_NO_OBJECT] = ERRCODE_UNDEFINED_OBJECT,
	[PM_ERROR_INVALID_OPTION] = ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE,
	[PM_ERROR_DENIED] = ERRCODE_INSUFFICIENT_PRIVILEGE,
	[PM_ERROR_CREDENTIALS] = ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
	[PM_ERROR_CONNECTION] = ERRCODE_CONNECTION_FAILURE,
	[PM_ERROR_INVALID_VALUE] = ERRCODE_DATA_EXCEPTION,
	[PM_ERROR_NUMERIC_RANGE] = ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
	[PM_ERROR_DATETIME_RANGE] = ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
	[PM_ERROR_DIVISION_BY_ZERO] = ERRCODE_DIVISION_BY_ZERO,
	[PM_ERROR_CONFLICT] = ERRCODE_T_R_SERIALIZATION_FAILURE,
	[PM_ERROR_OUT_OF_MEMORY] = ERRCODE_OUT_OF_MEMORY,
};

const char *
paimon_to_utf8(const char *text)
{
	if (text == NULL || GetDatabaseEncoding() == PG_UTF8)
		return text;
	return pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}

const char *
paimon_from_utf8(const char *text)
{
	return pg_any_to_server(text, (int) strlen(text), PG_UTF8);
}

/* Appends the longest prefix that the database can hold; returns its length. */
static int
append_convertible(StringInfo out, const char *text, int length)
{
	int encoding = GetDatabaseEncoding();
	int valid = pg_encoding_verifymbstr(PG_UTF8, text, length);
	Oid conversion;

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
	{
		appendBinaryStringInfo(out, text, valid);
		return valid;
	}
	conversion = IsTransactionState()
					 ? FindDefaultConversionProc(PG_UTF8, encoding)
					 : InvalidOid;
	if (!OidIsValid(conversion))
		return 0;
	enlargeStringInfo(out, valid * MAX_CONVERSION_GROWTH);
	valid = pg_do_encoding_conversion_buf(
		conversion, PG_UTF8, encoding, (unsigned char *) text, valid,
		(unsigned char *) out->data + out->len, out->maxlen - out->len, true);
	out->len += (int) strlen(out->data + out->len);
	return valid;
}

const char *
paimon_printable(const char *text)
{
	const char	  *end = text + strlen(text);
	StringInfoData out;

	initStringInfo(&out);
	while ((text += append_convertible(&out, text, (int) (end - text))) < end)
	{
		appendStringInfoChar(&out, IS_HIGHBIT_SET(*text) ? '?' : *text);
		text +=
			Max(pg_encoding_verifymbchar(PG_UTF8, text, (int) (end - text)), 1);
	}
	return out.data;
}

void
pm_host_raise(PmErrorCode code, const char *message, const char *detail,
			  const char *hint)
{
	Assert(code < lengthof(sqlstates) && sqlstates[code] != 0);
	ereport(ERROR, errcode(sqlstates[code]),
			errmsg_internal("%s", paimon_printable(message)),
			detail ? errdetail_internal("%s", paimon_printable(detail)) : 0,
			hint ? errhint("%s", paimon_printable(hint)) : 0);
}

/* PostgreSQL's own errors, such as those of shared memory, may leave a lock. */
static bool
can_be_ignored(const ErrorData *error)
{
	return error->funcname != NULL &&
		   strcmp(error->funcname, "pm_host_raise") == 0 &&
		   error->sqlerrcode != ERRCODE_OUT_OF_MEMORY;
}

/*
 * The lower layers hold only what arenas own, so no subtransaction is needed.
 */
bool
pm_host_try(void (*action)(void *argument), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32		  holdoffs = InterruptHoldoffCount;
	volatile bool succeeded = true;

	PG_TRY();
	{
		action(argument);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		if (!can_be_ignored(error))
			PG_RE_THROW();
		FlushErrorState();
		InterruptHoldoffCount = holdoffs;
		ereport(LOG, errmsg("paimon_fdw is continuing after a failure: %s",
							error->message));
		FreeErrorData(error);
		succeeded = false;
	}
	PG_END_TRY();
	return succeeded;
}

static void
name_file(void *argument)
{
	const PmFileScope *scope = argument;

	if (scope->path != NULL)
		errcontext("while reading file \"%s\"", paimon_printable(scope->path));
}

void
pm_scope_enter(PmFileScope *scope, const char *path)
{
	ErrorContextCallback *link = (ErrorContextCallback *) scope->link;

	scope->path = path;
	link->callback = name_file;
	link->arg = scope;
	link->previous = error_context_stack;
	error_context_stack = link;
}

void
pm_scope_leave(PmFileScope *scope)
{
	Assert(error_context_stack == (ErrorContextCallback *) scope->link);
	error_context_stack = ((ErrorContextCallback *) scope->link)->previous;
}

const char *
pm_host_current_file(void)
{
	for (ErrorContextCallback *at = error_context_stack; at; at = at->previous)
		if (at->callback == name_file)
			return ((const PmFileScope *) at->arg)->path;
	return NULL;
}

void
pm_check_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
}

static void
wait_in_set(WaitEventSet *set, struct pollfd *descriptors, int count,
			int timeout_ms)
{
	WaitEvent events[64];
	int		  ready;

	AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	if (IsUnderPostmaster)
		AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL,
						  NULL);
	for (struct pollfd *at = descriptors; at < descriptors + count; at++)
	{
		uint32 wanted = (at->events & POLLIN ? WL_SOCKET_READABLE : 0) |
						(at->events & POLLOUT ? WL_SOCKET_WRITEABLE : 0);

		at->revents = 0;
		if (at->fd >= 0 && wanted != 0)
			AddWaitEventToSet(set, wanted, at->fd, NULL, at);
	}

	ready = WaitEventSetWait(set, timeout_ms, events, lengthof(events),
							 paimon_wait_event());
	for (const WaitEvent *event = events; event < events + ready; event++)
	{
		struct pollfd *descriptor = event->user_data;

		if (event->events & WL_LATCH_SET)
			ResetLatch(MyLatch);
		if (event->events & WL_SOCKET_READABLE)
			descriptor->revents |= POLLIN;
		if (event->events & WL_SOCKET_WRITEABLE)
			descriptor->revents |= POLLOUT;
	}
}

void
pm_host_poll(struct pollfd *descriptors, int count, int timeout_ms)
{
	WaitEventSet *set;

	CHECK_FOR_INTERRUPTS();
	set = paimon_wait_event_set(count + 2);
	PG_TRY();
	{
		wait_in_set(set, descriptors, count, timeout_ms);
	}
	PG_FINALLY();
	{
		FreeWaitEventSet(set);
	}
	PG_END_TRY();
	CHECK_FOR_INTERRUPTS();
}

bool
pm_host_reserve_descriptor(void)
{
	return AcquireExternalFD();
}

void
pm_host_return_descriptor(void)
{
	ReleaseExternalFD();
}

/* Reads "+8", "+0800" or "+08:00", where the sign is already known. */
static bool
parse_offset(const char *text, int32 *seconds)
{
	const char *digits = text + 1;
	size_t		length = strspn(digits, "0123456789");
	long		hours = strtol(digits, NULL, 10);
	long		minutes = 0;
	const char *rest = digits + length;

	if (length == 4)
	{
		minutes = hours % 100;
		hours /= 100;
	}
	else if (*rest == ':' && strspn(rest + 1, "0123456789") == 2)
	{
		minutes = strtol(rest + 1, NULL, 10);
		rest += 3;
	}
	if (length == 0 || *rest != '\0' || hours > MAX_OFFSET_HOURS ||
		minutes >= MINS_PER_HOUR)
		return false;
	*seconds = (int32) ((*text == '-' ? -1 : 1) *
						(hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE));
	return true;
}

/* Zones are named as in Java: "GMT+8" is east of Greenwich, unlike in POSIX. */
static bool
find_zone(const char *name, Zone *zone)
{
	bool has_prefix = pg_strncasecmp(name, "GMT", 3) == 0 ||
					  pg_strncasecmp(name, "UTC", 3) == 0;
	const char *offset = has_prefix ? name + 3 : name;

	*zone = (Zone){0};
	if (*offset == '+' || *offset == '-')
		return parse_offset(offset, &zone->offset);
	if ((has_prefix && *offset == '\0') || pg_strcasecmp(name, "Z") == 0)
		return true;
	zone->rules = pg_tzset(name);
	return zone->rules != NULL;
}

bool
paimon_zone_is_known(const char *zone)
{
	Zone found;

	return find_zone(zone, &found);
}

int32
paimon_zone_offset(const pg_tz *zone, int64 unix_seconds)
{
	pg_time_t at = Max(-MAX_ZONE_SECONDS, Min(unix_seconds, MAX_ZONE_SECONDS));
	struct pg_tm *local = pg_localtime(&at, zone);

	if (local == NULL)
		pm_error(PM_ERROR_DATETIME_RANGE, "timestamp out of range");
	return (int32) local->tm_gmtoff;
}

int32_t
pm_host_zone_offset(const char *zone, int64_t unix_seconds)
{
	/* We are asked for every value of a column, with one zone. */
	static char last_name[TZ_STRLEN_MAX + 1] = "UTC";
	static Zone last;

	if (strcmp(zone, last_name) != 0)
	{
		Zone found;

		/* An option's zone was validated, so this one is a file's. */
		if (!find_zone(zone, &found))
			pm_error(PM_ERROR_UNSUPPORTED, "time zone \"%s\" is not recognized",
					 zone);
		last = found;
		strlcpy(last_name, zone, sizeof(last_name));
	}
	return last.rules ? paimon_zone_offset(last.rules, unix_seconds)
					  : last.offset;
}
