/*
 * sign.c
 *		Request signatures, on OpenSSL's digests.
 */
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "io/auth/sign.h"
#include "io/http/url.h"

#define UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"
#define BASIC_TIME		 "%Y%m%dT%H%M%SZ"

/* Enough for a key of 8,192 bits. */
#define MAX_RSA_SIGNATURE 1024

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

static Digest
hash_bytes(const EVP_MD *hash, PmBytes bytes)
{
	Digest digest;

	check_openssl(EVP_Digest(bytes.data, bytes.length, digest.bytes,
							 &digest.length, hash, NULL));
	return digest;
}

static char *
sha256_hex(PmArena *arena, PmBytes bytes)
{
	Digest digest = hash_bytes(EVP_sha256(), bytes);

	return hex(arena, &digest);
}

char *
pm_base64(PmArena *arena, PmBytes bytes)
{
	uint8_t *encoded = pm_alloc(arena, (bytes.length + 2) / 3 * 4 + 1);

	EVP_EncodeBlock(encoded, bytes.data, (int) bytes.length);
	return (char *) encoded;
}

/* OpenSSL decodes the padding too, as zeroes. */
bool
pm_base64_decode(PmArena *arena, const char *text, PmBytes *bytes)
{
	size_t	 length = strlen(text);
	size_t	 padding = length - strcspn(text, "=");
	uint8_t *room = pm_alloc(arena, length + 1);
	int decoded = EVP_DecodeBlock(room, (const uint8_t *) text, (int) length);

	if (decoded <= 0 || padding > 2)
		return false;
	*bytes = pm_bytes(room, decoded - padding);
	return true;
}

char *
pm_md5_base64(PmArena *arena, PmBytes bytes)
{
	Digest digest = hash_bytes(EVP_md5(), bytes);

	return pm_base64(arena, digest_bytes(&digest));
}

static char *
hmac_base64(PmArena *arena, const EVP_MD *hash, PmBytes key, const char *text)
{
	Digest digest = hmac(hash, key, text);

	return pm_base64(arena, digest_bytes(&digest));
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

/*
 * "between" is what the scheme puts between the credential and the signature.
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
				   sha256_hex(arena, pm_buffer_bytes(canonical)))};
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

static const char *
method_of(const PmHttpCall *call)
{
	return pm_either(call->message.method, "GET");
}

/*
 * The colon sorts after the hyphen, but a name must sort before a longer one.
 */
static int
compare_header_names(const void *a, const void *b)
{
	const char *one = *(const char *const *) a;
	const char *other = *(const char *const *) b;

	return pm_bytes_compare(pm_bytes(one, strcspn(one, ":")),
							pm_bytes(other, strcspn(other, ":")));
}

/*
 * Appends a line "name:value" for each of the call's headers that has a prefix,
 * in the order of their names.  Returns the names, each after a semicolon.
 */
static const char *
append_headers(PmBuffer *canonical, const PmHttpCall *call, const char *prefix)
{
	PM_ARRAY(const char *) lines = {0};
	PmBuffer			   names = pm_query(call->arena);

	for (int i = 0; i < call->message.headers.count; i++)
	{
		if (strncmp(call->message.headers.items[i], prefix, strlen(prefix)) ==
			0)
			*PM_PUSH(call->arena, lines) = call->message.headers.items[i];
	}
	if (lines.count > 1)
		qsort((void *) lines.items, lines.count, sizeof(*lines.items),
			  compare_header_names);
	for (int i = 0; i < lines.count; i++)
	{
		const char *line = lines.items[i];
		int			length = (int) strcspn(line, ":");

		pm_buffer_printf(canonical, "%.*s:%s\n", length, line,
						 line + length + strlen(": "));
		pm_buffer_printf(&names, ";%.*s", length, line);
	}
	return (const char *) names.data;
}

void
pm_sign_aws(PmHttpCall *call, const PmSigning *signing, const char *service)
{
	/* OSS accepts no other value. */
	const char *payload = strstr(signing->authority, ".aliyuncs.com")
							  ? UNSIGNED_PAYLOAD
							  : sha256_hex(call->arena, call->message.body);
	PmBuffer	canonical = pm_buffer(call->arena);
	const char *names;

	pm_http_header(call, "x-amz-content-sha256", payload);
	pm_http_header(call, "x-amz-date",
				   pm_format_time(call->arena, signing->time, BASIC_TIME));
	pm_http_header(call, "x-amz-security-token", signing->credentials->token);
	pm_buffer_printf(&canonical, "%s\n%s\n%s\n", method_of(call), signing->path,
					 signing->query);
	add_signed(call, &canonical, "host", signing->authority);
	names = append_headers(&canonical, call, "x-amz-");
	pm_buffer_printf(&canonical, "\nhost%s\n%s", names, payload);
	authorize_v4(call, signing, &aws_v4, service, &canonical,
				 pm_sprintf(call->arena, " SignedHeaders=host%s, ", names));
}

/* Adds the header for the digest of the call's body, and returns its value. */
static const char *
add_body_digest(PmHttpCall *call)
{
	const char *digest = call->message.body.length > 0
							 ? pm_md5_base64(call->arena, call->message.body)
							 : NULL;

	pm_http_header(call, "Content-MD5", digest);
	return digest;
}

static const char *
header_or_empty(const PmHttpCall *call, const char *name)
{
	return pm_either(pm_http_header_value(call, name), "");
}

void
pm_sign_dlf(PmHttpCall *call, const PmSigning *signing)
{
	PmBuffer	canonical = pm_buffer(call->arena);
	const char *digest = add_body_digest(call);

	pm_buffer_printf(&canonical, "%s\n%s\n%s\n", method_of(call), signing->path,
					 signing->query);
	if (digest != NULL)
		pm_buffer_printf(&canonical, "content-md5:%s\ncontent-type:%s\n",
						 digest, header_or_empty(call, "Content-Type"));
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
	const char			*digest = add_body_digest(call);
	PmBuffer			 text = pm_buffer(call->arena);

	pm_http_header(call, "Accept", "application/json");
	pm_http_header(call, "Date", date);
	pm_buffer_printf(&text, "%s\napplication/json\n%s\n%s\n%s\n",
					 method_of(call), pm_either(digest, ""),
					 digest ? header_or_empty(call, "Content-Type") : "", date);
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
							  hmac_base64(call->arena, EVP_sha1(),
										  pm_cstring_bytes(credentials->secret),
										  (const char *) text.data)));
}

char *
pm_sign_rpc(PmArena *arena, const char *form, const char *secret)
{
	return hmac_base64(arena, EVP_sha1(),
					   pm_cstring_bytes(pm_sprintf(arena, "%s&", secret)),
					   pm_sprintf(arena, "POST&%%2F&%s",
								  pm_url_encode(arena, form, PM_ENCODE_ALL)));
}

void
pm_sign_azure(PmHttpCall *call, const PmSigning *signing)
{
	PmArena	   *arena = call->arena;
	const char *account = signing->credentials->key_id;
	size_t		length = call->message.body.length;
	PmBuffer	text = pm_buffer(arena);
	PmBytes		key = {0};

	pm_http_header(call, "x-ms-date", http_date(arena, signing->time));

	/* The empty lines stand for standard headers that we never send. */
	pm_buffer_printf(
		&text, "%s\n\n\n%s\n\n%s\n\n\n\n%s\n\n%s\n", method_of(call),
		length > 0 ? pm_sprintf(arena, "%zu", length) : "",
		header_or_empty(call, "Content-Type"),
		header_or_empty(call, "If-None-Match"), header_or_empty(call, "Range"));
	append_headers(&text, call, "x-ms-");
	pm_buffer_printf(&text, "/%s%s", account, signing->path);
	for (char *rest = pm_strdup(arena, signing->query);
		 rest != NULL && *rest != '\0';)
	{
		char	   *value = strsep(&rest, "&");
		const char *name = strsep(&value, "=");

		pm_buffer_printf(&text, "\n%s:%s", name,
						 pm_url_decode(arena, value, PM_ENCODE_ALL));
	}
	check_openssl(pm_base64_decode(arena, signing->credentials->secret, &key));
	pm_http_header(call, "Authorization",
				   pm_sprintf(arena, "SharedKey %s:%s", account,
							  hmac_base64(arena, EVP_sha256(), key,
										  (const char *) text.data)));
}

void
pm_sign_bearer(PmHttpCall *call, const char *token)
{
	pm_http_header(call, "Authorization",
				   pm_sprintf(call->arena, "Bearer %s", token));
}

static char *
base64_for_urls(PmArena *arena, PmBytes bytes)
{
	char *text = pm_base64(arena, bytes);

	text[strcspn(text, "=")] = '\0';
	for (char *at = text; (at = strpbrk(at, "+/")) != NULL; at++)
		*at = *at == '+' ? '-' : '_';
	return text;
}

/* Nothing raises while OpenSSL holds memory. */
char *
pm_sign_jwt(PmArena *arena, PmBytes header, PmBytes claims,
			const char *private_key)
{
	const char *text =
		pm_sprintf(arena, "%s.%s", base64_for_urls(arena, header),
				   base64_for_urls(arena, claims));
	uint8_t signature[MAX_RSA_SIGNATURE];
	size_t	length = sizeof(signature);
	BIO	   *pem = BIO_new_mem_buf(private_key, -1);

	/* Without a password, OpenSSL would ask the terminal for one. */
	EVP_PKEY   *key = pem ? PEM_read_bio_PrivateKey(pem, NULL, NULL, "") : NULL;
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	bool		is_signed =
		key != NULL && context != NULL &&
		EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
		EVP_PKEY_size(key) <= MAX_RSA_SIGNATURE &&
		EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
		EVP_DigestSign(context, signature, &length, (const uint8_t *) text,
					   strlen(text)) == 1;

	EVP_MD_CTX_free(context);
	EVP_PKEY_free(key);
	BIO_free(pem);
	ERR_clear_error();
	return is_signed
			   ? pm_sprintf(arena, "%s.%s", text,
							base64_for_urls(arena, pm_bytes(signature, length)))
			   : NULL;
}
