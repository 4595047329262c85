/*
 * test_codec.c
 *		Decompression and checksums, against the libraries' own compressors.
 */
#include <bzlib.h>
#include <lz4.h>
#include <lzma.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include "base/codec/codec.h"
#include "base/limits.h"
#include "unit.h"

static PmBytes
sample(PmArena *arena, size_t length, int alphabet)
{
	uint8_t *data = pm_alloc(arena, length + 1);

	for (size_t i = 0; i < length; i++)
		data[i] = (uint8_t) unit_random(alphabet);
	return pm_bytes(data, length);
}

static size_t
run_deflate(PmBytes plain, int window_bits, uint8_t *out, size_t room)
{
	z_stream stream = {.next_in = (uint8_t *) plain.data,
					   .avail_in = (uInt) plain.length,
					   .next_out = out,
					   .avail_out = (uInt) room};

	CHECK(deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 8,
					   Z_DEFAULT_STRATEGY) == Z_OK);
	CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
	deflateEnd(&stream);
	return stream.total_out;
}

static PmBytes
squeeze(PmArena *arena, PmCodec codec, PmBytes plain)
{
	size_t		 size = 2 * plain.length + 1000;
	unsigned int narrow = (unsigned int) size;
	uint32_t	*sizes = pm_alloc(arena, size + 2 * sizeof(uint32_t));
	char		*out = (char *) (sizes + 2);
	char		*in = (char *) plain.data;

	switch (codec)
	{
		case PM_CODEC_NONE:
			return plain;
		case PM_CODEC_ZSTD:
			return pm_bytes(out, ZSTD_compress(out, size, in, plain.length, 1));
		case PM_CODEC_SNAPPY:
			snappy_compress(in, plain.length, out, &size);
			return pm_bytes(out, size);
		case PM_CODEC_LZ4_BLOCK:
		case PM_CODEC_LZ4_HADOOP:
			size =
				LZ4_compress_default(in, out, (int) plain.length, (int) size);
			sizes[0] = __builtin_bswap32(plain.length);
			sizes[1] = __builtin_bswap32(size);
			return codec == PM_CODEC_LZ4_BLOCK
					   ? pm_bytes(out, size)
					   : pm_bytes(sizes, size + 2 * sizeof(uint32_t));
		case PM_CODEC_GZIP:
		case PM_CODEC_DEFLATE:
			return pm_bytes(out,
							run_deflate(plain,
										codec == PM_CODEC_GZIP ? 16 + MAX_WBITS
															   : -MAX_WBITS,
										(uint8_t *) out, size));
		case PM_CODEC_BZIP2:
			BZ2_bzBuffToBuffCompress(out, &narrow, in, plain.length, 1, 0, 0);
			return pm_bytes(out, narrow);
		default:
			size = 0;
			CHECK(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, plain.data,
										  plain.length, (uint8_t *) out, &size,
										  narrow) == LZMA_OK);
			return pm_bytes(out, size);
	}
}

TEST(codec_round_trips_whether_or_not_the_size_is_known)
{
	for (PmCodec codec = PM_CODEC_NONE; codec <= PM_CODEC_XZ; codec++)
		for (int alphabet = 1; alphabet <= 256; alphabet *= 16)
		{
			PmBytes	 plain = sample(arena, 1 + unit_random(50000), alphabet);
			PmBytes	 packed = squeeze(arena, codec, plain);
			PmBuffer out = pm_buffer(arena);

			CHECK_EQUAL(pm_decompress(codec, packed, PM_MAX_PAGE_SIZE, &out),
						plain.length);
			CHECK(out.capacity < 256 * packed.length + 8 * plain.length);
			CHECK_EQUAL(pm_decompress(codec, packed, plain.length, &out),
						plain.length);
			CHECK(pm_bytes_equal(plain, pm_bytes(out.data, plain.length)));
			CHECK(pm_bytes_equal(
				plain, pm_bytes(out.data + plain.length, plain.length)));
			CHECK_ERROR(pm_decompress(codec, packed, plain.length - 1, &out),
						PM_ERROR_CORRUPT, "data");
		}
}

TEST(codec_rejects_cut_input_without_reserving_what_is_claimed)
{
	for (PmCodec codec = PM_CODEC_ZSTD; codec <= PM_CODEC_XZ; codec++)
	{
		PmBytes	 packed = squeeze(arena, codec, sample(arena, 3000, 256));
		PmBuffer out = pm_buffer(arena);

		packed.length /= 2;
		CHECK_ERROR(pm_decompress(codec, packed, PM_MAX_PAGE_SIZE, &out),
					PM_ERROR_CORRUPT, "data is invalid");
		CHECK(out.capacity < 4 * PM_MB);
	}
}

/* Long enough for several steps of input and of output. */
static PmBytes
long_sample(PmArena *arena, PmCodec codec)
{
	size_t least = 600 * PM_KB;

	if (codec == PM_CODEC_ZSTD)
		least = 9 * PM_MB;
	else if (codec == PM_CODEC_GZIP || codec == PM_CODEC_DEFLATE)
		least = 2500 * PM_KB;
	return sample(arena, least + unit_random(1000), 16);
}

static const PmCodec streams[] = {PM_CODEC_ZSTD, PM_CODEC_GZIP,
								  PM_CODEC_DEFLATE, PM_CODEC_BZIP2,
								  PM_CODEC_XZ};

TEST(codec_can_be_cancelled_within_a_long_block)
{
	for (int i = 0; i < pm_lengthof(streams); i++)
	{
		PmBytes	 plain = long_sample(arena, streams[i]);
		PmBytes	 packed = squeeze(arena, streams[i], plain);
		PmBuffer out = pm_buffer(arena);

		unit_checks_until_cancel = 2;
		CHECK_ERROR(pm_decompress(streams[i], packed, plain.length, &out),
					PM_ERROR_QUOTA, "cancelled");
		pm_decompress(streams[i], packed, plain.length, &out);
		CHECK(pm_bytes_equal(plain, pm_buffer_bytes(&out)));
		CHECK_ERROR(pm_decompress(streams[i], packed, plain.length - 1, &out),
					PM_ERROR_CORRUPT, "does not decode within");
		packed.length--;
		CHECK_ERROR(pm_decompress(streams[i], packed, plain.length + 1, &out),
					PM_ERROR_CORRUPT, "data is invalid");
	}
}

TEST(codec_reads_frames_that_follow_one_another)
{
	static const PmCodec joinable[] = {PM_CODEC_ZSTD, PM_CODEC_GZIP,
									   PM_CODEC_XZ};

	for (int i = 0; i < pm_lengthof(joinable); i++)
	{
		PmBytes	 parts[] = {sample(arena, 10, 16),
							long_sample(arena, joinable[i]),
							sample(arena, 0, 1)};
		PmBuffer plain = pm_buffer(arena);
		PmBuffer packed = pm_buffer(arena);
		PmBuffer out = pm_buffer(arena);

		for (int part = 0; part < pm_lengthof(parts); part++)
		{
			PmBytes frame = squeeze(arena, joinable[i], parts[part]);

			pm_buffer_append(&plain, parts[part].data, parts[part].length);
			pm_buffer_append(&packed, frame.data, frame.length);
		}
		pm_decompress(joinable[i], pm_buffer_bytes(&packed), plain.length,
					  &out);
		CHECK(pm_bytes_equal(pm_buffer_bytes(&plain), pm_buffer_bytes(&out)));
	}
}

TEST(codec_reads_short_gzip_members_with_either_header)
{
	PmBytes	 plain = sample(arena, 3000, 16);
	uint8_t	 packed[8000];
	size_t	 length = run_deflate(plain, 16 + MAX_WBITS, packed, 4000);
	PmBuffer out = pm_buffer(arena);

	length += run_deflate(plain, MAX_WBITS, packed + length, 4000);
	CHECK_EQUAL(
		pm_decompress(PM_CODEC_GZIP, pm_bytes(packed, length), 6000, &out),
		6000);
	CHECK(pm_bytes_equal(plain, pm_bytes(out.data, 3000)));
	CHECK(pm_bytes_equal(plain, pm_bytes(out.data + 3000, 3000)));

	packed[length - 1] ^= 1;
	CHECK_ERROR(
		pm_decompress(PM_CODEC_GZIP, pm_bytes(packed, length), 6000, &out),
		PM_ERROR_CORRUPT, "data is invalid");
}

TEST(codec_takes_a_bare_block_for_hadoop_lz4)
{
	PmBytes	 plain = sample(arena, 5000, 3);
	PmBuffer out = pm_buffer(arena);

	pm_decompress(PM_CODEC_LZ4_HADOOP,
				  squeeze(arena, PM_CODEC_LZ4_BLOCK, plain), plain.length,
				  &out);
	CHECK(pm_bytes_equal(plain, pm_buffer_bytes(&out)));
}

TEST(codec_crc32_is_that_of_zlib)
{
	PmBytes bytes = sample(arena, 1000, 256);

	for (size_t length = 0; length < bytes.length; length++)
		CHECK_EQUAL(pm_crc32(pm_bytes(bytes.data + 1, length)),
					crc32_z(0, bytes.data + 1, length));
}

TEST(a_prefix_needs_only_the_input_that_holds_it)
{
	PmBytes	 plain = sample(arena, PM_MB, 16);
	PmBytes	 packed = squeeze(arena, PM_CODEC_ZSTD, plain);
	PmBytes	 half = pm_bytes(packed.data, packed.length / 2);
	PmBuffer out = pm_buffer(arena);

	for (size_t length = 1; length < plain.length / 3; length = 3 * length + 1)
	{
		out.length = 0;
		CHECK(pm_decompress_prefix(PM_CODEC_ZSTD, half, length, &out));
		CHECK(pm_bytes_equal(pm_buffer_bytes(&out),
							 pm_bytes(plain.data, length)));
	}
	out.length = 0;
	CHECK(!pm_decompress_prefix(PM_CODEC_ZSTD, half, plain.length - 1, &out));
	CHECK(!pm_decompress_prefix(PM_CODEC_ZSTD, packed, plain.length + 1, &out));
	CHECK(!pm_decompress_prefix(PM_CODEC_ZSTD, plain, 1, &out));
	CHECK_EQUAL(out.length, 0);
}
