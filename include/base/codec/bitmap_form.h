/*
 * bitmap_form.h
 *		The constants of Roaring's portable form, which bitmap.c describes.
 */
#ifndef PM_BASE_CODEC_BITMAP_FORM_H
#define PM_BASE_CODEC_BITMAP_FORM_H

#define COOKIE_WITHOUT_RUNS		   12346
#define COOKIE_WITH_RUNS		   12347
#define MIN_CONTAINERS_FOR_OFFSETS 4
#define MAX_LISTED_MEMBERS		   4096
#define CONTAINER_SPAN			   65536
#define CONTAINER_WORDS			   (CONTAINER_SPAN / 64)

typedef enum ContainerKind
{
	KIND_LIST,
	KIND_BITS,
	KIND_RUNS
} ContainerKind;

#endif
