/*
 * test_write_files.c
 *		Creating, replacing and deleting local files.
 */
#include <sys/stat.h>

#include "folder.h"
#include "io/write.h"
#include "unit.h"

static PmBytes
content_of(const Folder *folder, const char *path)
{
	PmBytes content = {0};

	CHECK(pm_fetch_content(
		pm_fetch_file(folder->arena, folder->io, path, 4 * PM_MB), &content));
	return content;
}

static int
count_entries(const Folder *folder, const char *name)
{
	const PmFolderEntry *entries;

	return pm_fetch_entries(
		pm_fetch_listing(folder->arena, folder->io, folder_path(folder, name)),
		&entries);
}

TEST(upload_holds_the_bytes_in_order_whatever_their_pieces)
{
	static const size_t sizes[] = {0, 1, 256 * PM_KB, 512 * PM_KB + 1};
	Folder			   *folder = folder_create(arena);
	uint8_t			   *bytes = pm_alloc(arena, PM_MB);

	for (int i = 0; i < PM_MB; i++)
		bytes[i] = (uint8_t) unit_random(256);
	for (int i = 0; i < pm_lengthof(sizes); i++)
	{
		char	 *path = folder_path(folder, pm_sprintf(arena, "a/b/%d", i));
		PmUpload *upload =
			pm_upload_begin(arena, pm_io_store(folder->io), path);

		for (size_t done = 0, piece; done < sizes[i]; done += piece)
		{
			piece = unit_random(300 * PM_KB);
			piece = pm_min(piece, sizes[i] - done);
			pm_upload_append(upload, pm_bytes(bytes + done, piece));
		}
		CHECK_EQUAL(pm_upload_finish(upload), sizes[i]);
		CHECK(pm_bytes_equal(content_of(folder, path),
							 pm_bytes(bytes, sizes[i])));
	}
}

TEST(only_the_first_create_of_a_name_wins)
{
	Folder		  *folder = folder_create(arena);
	const PmStore *store = pm_io_store(folder->io);
	const char	  *paths[] = {folder_path(folder, "s/none"),
							  folder_path(folder, "s/1")};
	PmFailure	   failure;

	CHECK_EQUAL(
		pm_create_file(arena, store, paths[1], pm_cstring_bytes("a"), &failure),
		PM_OUTCOME_DONE);
	CHECK_EQUAL(
		pm_create_file(arena, store, paths[1], pm_cstring_bytes("b"), &failure),
		PM_OUTCOME_CONFLICT);
	CHECK_TEXT((const char *) content_of(folder, paths[1]).data, "a");
	pm_replace_file(arena, store, paths[1], pm_cstring_bytes("c"));
	CHECK_TEXT((const char *) content_of(folder, paths[1]).data, "c");
	CHECK_EQUAL(count_entries(folder, "s"), 1);
	pm_delete_files(arena, store, paths, pm_lengthof(paths));
	CHECK_EQUAL(count_entries(folder, "s"), 0);
}

TEST(new_files_take_the_permissions_of_their_folder)
{
	Folder	   *folder = folder_create(arena);
	mode_t		usual = umask(077);
	struct stat status;

	CHECK(chmod(folder_path(folder, "."), 0770) == 0);
	pm_replace_file(arena, pm_io_store(folder->io), folder_path(folder, "a/b"),
					pm_cstring_bytes("c"));
	umask(usual);
	CHECK(stat(folder_path(folder, "a"), &status) == 0);
	CHECK_EQUAL(status.st_mode & 0777, 0770);
	CHECK(stat(folder_path(folder, "a/b"), &status) == 0);
	CHECK_EQUAL(status.st_mode & 0777, 0660);
}
