/*
 * xml.c
 *		Flattens an XML document with Expat.
 *
 * Expat's callbacks must not raise, so all room is reserved first.  Without a
 * DTD, the names and texts of a UTF-8 document are no longer than it is.
 */
#include <expat.h>

#include "base/error.h"
#include "base/limits.h"
#include "io/http/xml.h"

typedef struct Parser
{
	XML_Parser	expat;
	PmXml		xml;
	int			capacity;
	char	   *free; /* the unused room for names and texts */
	char	   *end;
	bool		in_text; /* the last element's text may still grow */
	int			depth;
	const char *open[PM_MAX_DEPTH];
} Parser;

/* Adds to the string that is being built, and keeps a NUL after it. */
static bool
append(Parser *parser, const char *text, size_t length)
{
	if (length + 2 > (size_t) (parser->end - parser->free))
	{
		XML_StopParser(parser->expat, XML_FALSE);
		return false;
	}
	memcpy(parser->free, text, length);
	parser->free += length;
	*parser->free = '\0';
	return true;
}

static void
end_text(Parser *parser)
{
	parser->free += parser->in_text;
	parser->in_text = false;
}

static void
on_start(void *argument, const char *name, const char **attributes)
{
	Parser		 *parser = argument;
	PmXmlElement *element = &parser->xml.elements[parser->xml.count];

	(void) attributes;
	end_text(parser);
	if (parser->depth == PM_MAX_DEPTH || parser->xml.count == parser->capacity)
	{
		XML_StopParser(parser->expat, XML_FALSE);
		return;
	}
	element->parent = parser->depth > 0 ? parser->open[parser->depth - 1] : "";
	element->name = parser->free;
	if (!append(parser, name, strlen(name) + 1))
		return;
	element->text = parser->free;
	parser->in_text = true;
	parser->open[parser->depth++] = element->name;
	parser->xml.count++;
}

static void
on_end(void *argument, const char *name)
{
	Parser *parser = argument;

	(void) name;
	end_text(parser);
	parser->depth--;
}

static void
on_text(void *argument, const char *text, int length)
{
	Parser *parser = argument;

	if (parser->in_text)
		append(parser, text, length);
}

static void
on_doctype(void *argument, const char *name, const char *system_id,
		   const char *public_id, int has_subset)
{
	(void) name;
	(void) system_id;
	(void) public_id;
	(void) has_subset;
	XML_StopParser(((Parser *) argument)->expat, XML_FALSE);
}

PmXml
pm_xml_parse(PmArena *arena, PmBytes text)
{
	Parser parser = {0};

	for (size_t i = 0; i + 1 < text.length; i++)
		parser.capacity += text.data[i] == '<' && text.data[i + 1] != '/';
	if (parser.capacity == 0)
		return parser.xml;
	parser.xml.elements = pm_new_array(arena, PmXmlElement, parser.capacity);
	parser.free = pm_alloc(arena, text.length + 2);
	parser.end = parser.free + text.length + 2;
	parser.expat = XML_ParserCreate("UTF-8");
	if (parser.expat == NULL)
		pm_error(PM_ERROR_OUT_OF_MEMORY, "out of memory");
	XML_SetUserData(parser.expat, &parser);
	XML_SetElementHandler(parser.expat, on_start, on_end);
	XML_SetCharacterDataHandler(parser.expat, on_text);
	XML_SetStartDoctypeDeclHandler(parser.expat, on_doctype);
	if (XML_Parse(parser.expat, (const char *) text.data, (int) text.length,
				  XML_TRUE) != XML_STATUS_OK)
		parser.xml.count = 0;
	XML_ParserFree(parser.expat);
	return parser.xml;
}

bool
pm_xml_is(const PmXmlElement *element, const char *parent, const char *name)
{
	return strcmp(element->name, name) == 0 &&
		   strcmp(element->parent, parent) == 0;
}

const char *
pm_xml_text(const PmXml *xml, const char *name)
{
	for (int i = 0; i < xml->count; i++)
	{
		if (strcmp(xml->elements[i].name, name) == 0)
			return xml->elements[i].text;
	}
	return NULL;
}
