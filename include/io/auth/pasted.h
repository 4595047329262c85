/*
 * pasted.h
 *		Frees a value from what was saved or pasted along with it.
 */
#ifndef PM_IO_AUTH_PASTED_H
#define PM_IO_AUTH_PASTED_H

/*
 * Cuts the blanks from both ends of UTF-8 text, in place.  A no-break space, a
 * space without width and a byte order mark count as blanks.
 */
extern char *pm_trim(char *text);

/* The same, and takes off one pair of quotes, straight or curly. */
extern char *pm_unquote(char *text);

#endif
