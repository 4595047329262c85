/*
 * parsed.c
 *		Datums of the types that Paimon lacks, and whose values it keeps as
 *		text.
 */
#include "postgres.h"

#include "postgres/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "postgres/types/datum.h"

#define DIGITS "0123456789"

typedef struct TypeInput
{
	FmgrInfo function;
	Oid		 parameter;
} TypeInput;

static char *
string_of(const PmValue *value, const PaimonOrigin *origin)
{
	PmBytes text = paimon_server_text(value->bytes, origin);

	return pnstrdup((const char *) text.data, text.length);
}

static Datum
parse(const PaimonConverter *converter, char *string)
{
	return InputFunctionCall(&converter->input->function, string,
							 converter->input->parameter, converter->typmod);
}

static Datum
make_parsed(const PaimonConverter *converter, const PmValue *value,
			const PaimonOrigin *origin)
{
	return parse(converter, string_of(value, origin));
}

/* Is it 20260131 or 2026-01-31? */
static bool
is_iso_date(const char *string)
{
	size_t length = strlen(string);

	if (length == 8)
		return strspn(string, DIGITS) == 8;
	return length == 10 && strspn(string, DIGITS) == 4 && string[4] == '-' &&
		   strspn(string + 5, DIGITS) == 2 && string[7] == '-' &&
		   strspn(string + 8, DIGITS) == 2;
}

/* Other spellings could change their meaning with DateStyle. */
static Datum
make_iso_date(const PaimonConverter *converter, const PmValue *value,
			  const PaimonOrigin *origin)
{
	char *string = string_of(value, origin);

	if (!is_iso_date(string))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
			errmsg("a string is not a date of the form YYYY-MM-DD or YYYYMMDD"),
			errhint(
				"Declare the column as text, and convert it with to_date()."));
	return parse(converter, string);
}

static Datum
make_binary_uuid(const PaimonConverter *converter, const PmValue *value,
				 const PaimonOrigin *origin)
{
	if (value->bytes.length != UUID_LEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("a uuid has %d bytes, not %zu", UUID_LEN,
					   value->bytes.length));
	return PointerGetDatum(
		memcpy(palloc(UUID_LEN), value->bytes.data, UUID_LEN));
}

static Datum
make_json(const PaimonConverter *converter, const PmValue *value,
		  const PaimonOrigin *origin)
{
	Jsonb *jsonb = DatumGetJsonbP(paimon_make_jsonb(converter, value, origin));

	return CStringGetTextDatum(
		JsonbToCString(NULL, &jsonb->root, (int) VARSIZE(jsonb)));
}

static PaimonMaker
maker_for(const PmType *type, Oid typid)
{
	if (pm_type_is_packed(type))
		return typid == JSONOID ? make_json : NULL;
	if (type->kind == PM_BINARY || type->kind == PM_VARBINARY)
		return typid == UUIDOID ? make_binary_uuid : NULL;
	if (!pm_type_is_string(type) || type_is_rowtype(typid))
		return NULL;
	return typid == DATEOID ? make_iso_date : make_parsed;
}

bool
paimon_use_parser(PaimonConverter *converter)
{
	Oid function;

	converter->make = maker_for(converter->type, converter->typid);
	if (converter->make == NULL)
		return false;
	converter->is_faithful = false;
	converter->input = palloc(sizeof(TypeInput));
	getTypeInputInfo(converter->typid, &function, &converter->input->parameter);
	fmgr_info(function, &converter->input->function);
	return true;
}
