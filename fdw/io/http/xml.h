/*
 * xml.h
 *		The small XML documents that object stores answer with.
 */
#ifndef PM_IO_HTTP_XML_H
#define PM_IO_HTTP_XML_H

#include "base/arena.h"

typedef struct PmXmlElement
{
	const char *parent; /* its name; empty for the root */
	const char *name;
	const char *text; /* up to the first child */
} PmXmlElement;

/* The elements in the order of their start tags. */
typedef struct PmXml
{
	PmXmlElement *elements;
	int			  count;
} PmXml;

/* Text that is not well formed, or that declares a DTD, has no elements. */
extern PmXml pm_xml_parse(PmArena *arena, PmBytes text);

/* Has the element that name, and a parent of that name? */
extern bool pm_xml_is(const PmXmlElement *element, const char *parent,
					  const char *name);

/* The text of the first element of that name, or NULL. */
extern const char *pm_xml_text(const PmXml *xml, const char *name);

#endif
