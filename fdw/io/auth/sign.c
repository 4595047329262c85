/*
 * sign.c
 *		Request signatures, on OpenSSL's digests.
 */
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "io/auth/sign.h"
#include "io/http/url.h"

#define EMPTY_SHA256 \
	"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"
#define BASIC_TIME		 "%Y%m%dT%H%M%SZ"

typedef struct Digest
{
	uint8_t		 bytes[EVP_MAX_MD_SIZE];
	unsigned int length;
} Digest;

/* DLF's scheme is AWS's under other names. */
typedef struct Scheme
{
	const char *algorithm;
	const char *key_prefix;
	const char *terminator;
} Scheme;

static const Scheme aws_v4 = {"AWS4-HMAC-SHA256", "AWS4", "aws4_request"};
static const Scheme dlf_v4 = {"DLF4-HMAC-SHA256", "aliyun_v4",
							  "aliyun_v4_request"};

static void
check_openssl(bool succeeded)
{
	if (!succeeded)
		pm_error(PM_ERROR_IO, "OpenSSL could not sign a request");
}

static PmBytes
digest_bytes(const Digest *digest)
{
	return pm_bytes(digest->bytes, digest->length);
}

static Digest
hmac(const EVP_MD *hash, PmBytes key, const char *text)
{
	Digest digest;

	check_openssl(HMAC(hash, key.data, (int) key.length, (const uint8_t *) text,
					   strlen(text), digest.bytes, &digest.length) != NULL);
	return digest;
}

static char *
hex(PmArena *arena, const Digest *digest)
{
	char *text = pm_alloc(arena, 2 * (size_t) digest->length + 1);
	char *out = text;

	for (unsigned int i = 0; i < digest->length; i++)
	{
		*out++ = "0123456789abcdef"[digest->bytes[i] >> 4];
		*out++ = "0123456789abcdef"[digest->bytes[i] & 15];
	}
	*out = '\0';
	return text;
}

static char *
sha256_hex(PmArena *arena, const char *text)
{
	Digest digest;

	check_openssl(EVP_Digest(text, strlen(text), digest.bytes, &digest.length,
							 EVP_sha256(), NULL));
	return hex(arena, &digest);
}

static char *
hmac_sha1_base64(PmArena *arena, const char *key, const char *text)
{
	Digest	 digest = hmac(EVP_sha1(), pm_cstring_bytes(key), text);
	uint8_t *encoded = pm_alloc(arena, 2 * sizeof(digest.bytes));

	EVP_EncodeBlock(encoded, digest.bytes, (int) digest.length);
	return (char *) encoded;
}

char *
pm_sign_nonce(PmArena *arena)
{
	Digest random = {.length = 16};

	check_openssl(RAND_bytes(random.bytes, (int) random.length) == 1);
	return hex(arena, &random);
}

char *
pm_format_time(PmArena *arena, time_t time, const char *format)
{
	char	  text[64];
	struct tm parts;

	return pm_bytes_cstring(arena,
							pm_bytes(text, strftime(text, sizeof(text), format,
													gmtime_r(&time, &parts))));
}

/* Adds a header to the call, and its canonical line to what is signed. */
static void
add_signed(PmHttpCall *call, PmBuffer *canonical, const char *name,
		   const char *value)
{
	pm_http_header(call, name, value);
	if (value != NULL)
		pm_buffer_printf(canonical, "%s:%s\n", name, value);
}

/* "between" is what the scheme puts between the credential and the signature.
 */
static void
authorize_v4(PmHttpCall *call, const PmSigning *signing, const Scheme *scheme,
			 const char *service, const PmBuffer *canonical,
			 const char *between)
{
	PmArena	   *arena = call->arena;
	const char *date = pm_format_time(arena, signing->time, "%Y%m%d");
	const char *scope = pm_sprintf(arena, "%s/%s/%s/%s", date, signing->region,
								   service, scheme->terminator);
	const char *steps[] = {
		signing->region, service, scheme->terminator,
		pm_sprintf(arena, "%s\n%s\n%s\n%s", scheme->algorithm,
				   pm_format_time(arena, signing->time, BASIC_TIME), scope,
				   sha256_hex(arena, (const char *) canonical->data))};
	const char *seed = pm_sprintf(arena, "%s%s", scheme->key_prefix,
								  signing->credentials->secret);
	Digest		digest = hmac(EVP_sha256(), pm_cstring_bytes(seed), date);

	for (int i = 0; i < pm_lengthof(steps); i++)
		digest = hmac(EVP_sha256(), digest_bytes(&digest), steps[i]);
	pm_http_header(call, "Authorization",
				   pm_sprintf(arena, "%s Credential=%s/%s,%sSignature=%s",
							  scheme->algorithm, signing->credentials->key_id,
							  scope, between, hex(arena, &digest)));
}

void
pm_sign_aws(PmHttpCall *call, const PmSigning *signing, const char *service)
{
	const PmHttpMessage *message = &call->message;
	const char			*token = signing->credentials->token;
	const char			*payload =
		 message->body ? sha256_hex(call->arena, message->body) : EMPTY_SHA256;
	const char *names =
		token ? "host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
			  : "host;x-amz-content-sha256;x-amz-date";
	PmBuffer canonical = pm_buffer(call->arena);

	/* OSS accepts no other value, and a read has no payload to protect. */
	if (message->body == NULL && strstr(signing->authority, ".aliyuncs.com"))
		payload = UNSIGNED_PAYLOAD;
	pm_buffer_printf(&canonical, "%s\n%s\n%s\n",
					 message->method ? message->method : "GET", signing->path,
					 signing->query);
	add_signed(call, &canonical, "host", signing->authority);
	add_signed(call, &canonical, "x-amz-content-sha256", payload);
	add_signed(call, &canonical, "x-amz-date",
			   pm_format_time(call->arena, signing->time, BASIC_TIME));
	add_signed(call, &canonical, "x-amz-security-token", token);
	pm_buffer_printf(&canonical, "\n%s\n%s", names, payload);
	authorize_v4(call, signing, &aws_v4, service, &canonical,
				 pm_sprintf(call->arena, " SignedHeaders=%s, ", names));
}

void
pm_sign_dlf(PmHttpCall *call, const PmSigning *signing)
{
	PmBuffer canonical = pm_buffer(call->arena);

	pm_buffer_printf(&canonical, "GET\n%s\n%s\n", signing->path,
					 signing->query);
	add_signed(call, &canonical, "x-dlf-content-sha256", UNSIGNED_PAYLOAD);
	add_signed(call, &canonical, "x-dlf-date",
			   pm_format_time(call->arena, signing->time, BASIC_TIME));
	add_signed(call, &canonical, "x-dlf-security-token",
			   signing->credentials->token);
	add_signed(call, &canonical, "x-dlf-version", "v1");
	pm_buffer_printf(&canonical, UNSIGNED_PAYLOAD);
	authorize_v4(call, signing, &dlf_v4, "DlfNext", &canonical, "");
}

/* strftime would name the day and the month in the server's language. */
static char *
http_date(PmArena *arena, time_t time)
{
	struct tm parts;

	gmtime_r(&time, &parts);
	return pm_sprintf(
		arena, "%.3s, %02d %.3s %s GMT",
		&"SunMonTueWedThuFriSat"[3 * (size_t) parts.tm_wday], parts.tm_mday,
		&"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (size_t) parts.tm_mon],
		pm_format_time(arena, time, "%Y %H:%M:%S"));
}

void
pm_sign_dlf_openapi(PmHttpCall *call, const PmSigning *signing)
{
	const PmCredentials *credentials = signing->credentials;
	const char			*date = http_date(call->arena, signing->time);
	PmBuffer			 text = pm_buffer(call->arena);

	pm_http_header(call, "Accept", "application/json");
	pm_http_header(call, "Date", date);
	pm_buffer_printf(&text, "GET\napplication/json\n\n\n%s\n", date);
	add_signed(call, &text, "x-acs-security-token", credentials->token);
	add_signed(call, &text, "x-acs-signature-method", "HMAC-SHA1");
	add_signed(call, &text, "x-acs-signature-nonce",
			   pm_sign_nonce(call->arena));
	add_signed(call, &text, "x-acs-signature-version", "1.0");
	add_signed(call, &text, "x-acs-version", "2026-01-18");
	pm_buffer_printf(&text, "%s%s%s", signing->path, *signing->query ? "?" : "",
					 signing->query);
	pm_http_header(call, "Authorization",
				   pm_sprintf(call->arena, "acs %s:%s", credentials->key_id,
							  hmac_sha1_base64(call->arena, credentials->secret,
											   (const char *) text.data)));
}

char *
pm_sign_rpc(PmArena *arena, const char *form, const char *secret)
{
	return hmac_sha1_base64(
		arena, pm_sprintf(arena, "%s&", secret),
		pm_sprintf(arena, "POST&%%2F&%s",
				   pm_url_encode(arena, form, PM_ENCODE_ALL)));
}
