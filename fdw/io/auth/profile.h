/*
 * profile.h
 *		The files of named profiles that the clouds' tools share.
 */
#ifndef PM_IO_AUTH_PROFILE_H
#define PM_IO_AUTH_PROFILE_H

#include "io/store/options.h"

/*
 * Adds the properties of a profile in a file's text, which may be NULL, over
 * those already there.  In AWS's config file, a section other than the default
 * is named "profile NAME".  Returns whether the file has the profile.
 */
extern bool pm_profile_read(PmArena *arena, const char *text,
							bool is_config_file, const char *name,
							PmOptions *properties);

#endif
