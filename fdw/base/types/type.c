/*
 * type.c
 *		Compares and names Paimon's types.
 */
#include "base/types/type.h"
#include "base/buffer.h"

static const char *const kind_names[] = {
	[PM_BOOLEAN] = "BOOLEAN",
	[PM_TINYINT] = "TINYINT",
	[PM_SMALLINT] = "SMALLINT",
	[PM_INT] = "INT",
	[PM_BIGINT] = "BIGINT",
	[PM_FLOAT] = "FLOAT",
	[PM_DOUBLE] = "DOUBLE",
	[PM_DECIMAL] = "DECIMAL",
	[PM_DATE] = "DATE",
	[PM_TIME] = "TIME",
	[PM_TIMESTAMP] = "TIMESTAMP",
	[PM_TIMESTAMP_LTZ] = "TIMESTAMP",
	[PM_CHAR] = "CHAR",
	[PM_VARCHAR] = "VARCHAR",
	[PM_BINARY] = "BINARY",
	[PM_VARBINARY] = "VARBINARY",
	[PM_BLOB] = "BLOB",
	[PM_VARIANT] = "VARIANT",
	[PM_ARRAY] = "ARRAY",
	[PM_VECTOR] = "VECTOR",
	[PM_MAP] = "MAP",
	[PM_MULTISET] = "MULTISET",
	[PM_ROW] = "ROW",
};

const PmType *
pm_type_simple(PmTypeKind kind)
{
	static PmType types[PM_ROW];

	pm_assert(kind < PM_ROW);
	types[kind].kind = kind;
	if (kind == PM_VARCHAR || kind == PM_VARBINARY)
		types[kind].precision = INT32_MAX;
	return &types[kind];
}

bool
pm_type_equal(const PmType *a, const PmType *b)
{
	if (a == b)
		return true;
	if (a->kind != b->kind || a->precision != b->precision ||
		a->scale != b->scale || a->nfields != b->nfields)
		return false;
	for (int i = 0; i < a->nfields; i++)
	{
		const PmField *left = &a->fields[i];
		const PmField *right = &b->fields[i];

		if (!pm_type_equal(left->type, right->type))
			return false;
		if (a->kind == PM_ROW &&
			(left->id != right->id || strcmp(left->name, right->name) != 0))
			return false;
	}
	return true;
}

static void
append_fields(PmBuffer *name, const PmType *type)
{
	int count = type->kind == PM_MULTISET ? 1 : type->nfields;

	pm_buffer_printf(name, "<");
	for (int i = 0; i < count; i++)
	{
		if (i > 0)
			pm_buffer_printf(name, ", ");
		if (type->kind == PM_ROW)
			pm_buffer_printf(name, "`%s` ", type->fields[i].name);
		pm_buffer_printf(name, "%s",
						 pm_type_name(name->arena, type->fields[i].type));
	}
	if (type->kind == PM_VECTOR)
		pm_buffer_printf(name, ", %d", type->precision);
	pm_buffer_printf(name, ">");
}

char *
pm_type_name(PmArena *arena, const PmType *type)
{
	PmBuffer name = pm_buffer(arena);

	if (type->kind == PM_VARCHAR && type->precision == INT32_MAX)
		return pm_strdup(arena, "STRING");
	if (type->kind == PM_VARBINARY && type->precision == INT32_MAX)
		return pm_strdup(arena, "BYTES");

	pm_buffer_printf(&name, "%s", kind_names[type->kind]);
	if (type->kind == PM_DECIMAL)
		pm_buffer_printf(&name, "(%d, %d)", type->precision, type->scale);
	else if (type->kind >= PM_TIME && type->kind <= PM_VARBINARY)
		pm_buffer_printf(&name, "(%d)", type->precision);
	else if (type->kind >= PM_ARRAY)
		append_fields(&name, type);
	if (type->kind == PM_TIMESTAMP_LTZ)
		pm_buffer_printf(&name, " WITH LOCAL TIME ZONE");
	return (char *) name.data;
}

int
pm_field_by_name(const PmType *row, const char *name)
{
	for (int i = 0; i < row->nfields; i++)
		if (strcmp(row->fields[i].name, name) == 0)
			return i;
	return -1;
}

int
pm_field_by_id(const PmType *row, int32_t id)
{
	if (id >= 0 && id < row->nfields && row->fields[id].id == id)
		return id; /* true until a column is moved or dropped */
	for (int i = 0; i < row->nfields; i++)
		if (row->fields[i].id == id)
			return i;
	return -1;
}

PmInt128
pm_power_of_ten(int exponent)
{
	static PmInt128 powers[39];

	pm_assert(exponent >= 0 && exponent < pm_lengthof(powers));
	if (pm_unlikely(powers[0] == 0))
	{
		powers[0] = 1;
		for (int i = 1; i < pm_lengthof(powers); i++)
			powers[i] = powers[i - 1] * 10;
	}
	return powers[exponent];
}
