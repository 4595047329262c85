/*
 * kerberos.c
 *		Kerberos through MIT's GSSAPI library, which is loaded on first use.
 *
 * A keytab's tickets are kept in the process's memory, in a cache for that
 * keytab and principal alone.  The library renews them from the keytab.
 */
#include "io/auth/kerberos.h"

#include <gssapi/gssapi_ext.h>

#include "base/buffer.h"
#include "io/auth/sign.h"
#include "io/library.h"

#define FUNCTIONS(each) \
	each(acquire_cred_from); \
	each(delete_sec_context); \
	each(display_status); \
	each(import_name); \
	each(init_sec_context); \
	each(release_buffer); \
	each(release_cred); \
	each(release_name); \
	each(unwrap); \
	each(wrap)

#define MEMBER(name) __typeof__(gss_##name) *(name)
#define FIND(name)	 (gss.name = pm_library_function(library, "gss_" #name))

static struct
{
	FUNCTIONS(MEMBER);
} gss;

/* The object identifiers of RFCs 1964, 2743 and 4178, in DER. */
#define OID(der) \
	{ \
		sizeof(der) - 1, der \
	}

static gss_OID_desc kerberos_mechanism =
	OID("\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
static gss_OID_desc spnego_mechanism = OID("\x2b\x06\x01\x05\x05\x02");
static gss_OID_desc principal_name =
	OID("\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");
static gss_OID_desc host_based_name =
	OID("\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04");

struct PmKerberos
{
	PmArena		   *arena;
	const char	   *service; /* as text, for messages */
	gss_OID			mechanism;
	OM_uint32		flags; /* what the context must provide */
	gss_name_t		client;
	gss_name_t		target;
	gss_cred_id_t	credential;
	gss_ctx_id_t	context;
	gss_buffer_desc output;
};

static void
find_functions(PmLibrary *library)
{
	FUNCTIONS(FIND);
}

static PmLibrary libgssapi = {
	"libgssapi_krb5.so.2",
	"Kerberos needs MIT's GSSAPI library on the database's host.",
	find_functions};

static void
release(void *argument)
{
	PmKerberos *kerberos = argument;
	OM_uint32	minor;

	gss.release_buffer(&minor, &kerberos->output);
	gss.delete_sec_context(&minor, &kerberos->context, GSS_C_NO_BUFFER);
	gss.release_cred(&minor, &kerberos->credential);
	gss.release_name(&minor, &kerberos->target);
	gss.release_name(&minor, &kerberos->client);
}

static gss_buffer_desc
as_input(PmBytes bytes)
{
	return (gss_buffer_desc){bytes.length, (void *) bytes.data};
}

/* The context's buffer, emptied for the library to fill. */
static gss_buffer_t
new_output(PmKerberos *kerberos)
{
	OM_uint32 minor;

	gss.release_buffer(&minor, &kerberos->output);
	return &kerberos->output;
}

static PmBytes
output_of(const PmKerberos *kerberos)
{
	return pm_bytes(kerberos->output.value, kerberos->output.length);
}

/* Raises if a call failed.  A minor status says more than the major. */
static void
check(PmKerberos *kerberos, OM_uint32 major, OM_uint32 minor, const char *hint)
{
	OM_uint32 ignored;
	OM_uint32 position = 0;
	PmBytes	  words;

	if (!GSS_ERROR(major))
		return;
	gss.display_status(&ignored, minor ? minor : major,
					   minor ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, GSS_C_NO_OID,
					   &position, new_output(kerberos));
	words = output_of(kerberos);
	pm_error_with(PM_ERROR_CREDENTIALS,
				  pm_sprintf(kerberos->arena, "Kerberos said: %s.",
							 pm_bytes_cstring(kerberos->arena, words)),
				  hint, "could not authenticate to \"%s\" with Kerberos",
				  kerberos->service);
}

static void
import_name(PmKerberos *kerberos, const char *text, gss_OID form,
			gss_name_t *name)
{
	gss_buffer_desc input = as_input(pm_cstring_bytes(text));
	OM_uint32		minor;
	OM_uint32		major = gss.import_name(&minor, &input, form, name);

	check(kerberos, major, minor,
		  "Write a principal as name@REALM or service/host@REALM.");
}

static void
log_in(PmKerberos *kerberos, const PmOptions *options)
{
	const char *keytab = pm_option(options, "kerberos_keytab");
	const char *principal = pm_option(options, "kerberos_principal");
	gss_key_value_element_desc places[] = {{"client_keytab"}, {"ccache"}};
	gss_key_value_set_desc	   store = {pm_lengthof(places), places};
	gss_OID_set_desc		   mechanisms = {1, &kerberos_mechanism};
	OM_uint32 lifetime; /* asking for it makes the library get the ticket now */
	OM_uint32 minor;
	OM_uint32 major;

	if (principal != NULL)
		import_name(kerberos, principal, &principal_name, &kerberos->client);
	if (keytab != NULL)
	{
		places[0].value = pm_sprintf(kerberos->arena, "FILE:%s", keytab);
		places[1].value =
			pm_sprintf(kerberos->arena, "MEMORY:paimon_fdw\n%s\n%s", keytab,
					   pm_either(principal, ""));
	}

	/* SPNEGO would hide why Kerberos failed, so that is tried alone first. */
	for (;;)
	{
		major = gss.acquire_cred_from(
			&minor, kerberos->client, GSS_C_INDEFINITE, &mechanisms,
			GSS_C_INITIATE, keytab ? &store : GSS_C_NO_CRED_STORE,
			&kerberos->credential, NULL, &lifetime);
		check(
			kerberos, major, minor,
			keytab
				? "Check that PostgreSQL can read the file in \"kerberos_keytab\", that it holds the current key of \"kerberos_principal\", and that krb5.conf names the realm's KDC."
				: "Run kinit as PostgreSQL's operating-system user, or set \"kerberos_keytab\" in the user mapping.");
		if (mechanisms.elements == kerberos->mechanism)
			return;
		gss.release_cred(&minor, &kerberos->credential);
		mechanisms.elements = kerberos->mechanism;
	}
}

bool
pm_kerberos_is_chosen(const PmOptions *options)
{
	return pm_option(options, "kerberos_keytab") != NULL ||
		   pm_uses_host_identity(options);
}

static PmKerberos *
begin(PmArena *arena, const PmOptions *options, const char *service,
	  gss_OID form, gss_OID mechanism)
{
	PmKerberos *kerberos = pm_new(arena, PmKerberos);

	if (!pm_kerberos_is_chosen(options))
		pm_error_with(
			PM_ERROR_CREDENTIALS, NULL,
			"Set \"kerberos_principal\" and \"kerberos_keytab\" in the user mapping.",
			"user mapping has no Kerberos identity for \"%s\"", service);
	pm_library_load(&libgssapi);
	kerberos->arena = arena;
	kerberos->service = pm_strdup(arena, service);
	kerberos->mechanism = mechanism;
	pm_arena_on_release(arena, release, kerberos);
	import_name(kerberos, service, form, &kerberos->target);
	log_in(kerberos, options);
	return kerberos;
}

PmKerberos *
pm_kerberos_begin(PmArena *arena, const PmOptions *options,
				  const char *service_principal)
{
	PmKerberos *kerberos = begin(arena, options, service_principal,
								 &principal_name, &kerberos_mechanism);

	kerberos->flags = GSS_C_MUTUAL_FLAG | GSS_C_SEQUENCE_FLAG |
					  GSS_C_INTEG_FLAG | GSS_C_CONF_FLAG;
	return kerberos;
}

bool
pm_kerberos_step(PmKerberos *kerberos, PmBytes token, PmBytes *answer)
{
	gss_buffer_desc input = as_input(token);
	OM_uint32		minor;
	OM_uint32		major = gss.init_sec_context(
			  &minor, kerberos->credential, &kerberos->context, kerberos->target,
			  kerberos->mechanism, kerberos->flags, 0, GSS_C_NO_CHANNEL_BINDINGS,
			  &input, NULL, new_output(kerberos), NULL, NULL);

	check(
		kerberos, major, minor,
		"Name the service's host as its principal does, and check that the clocks agree.");
	*answer = output_of(kerberos);
	return !(major & GSS_S_CONTINUE_NEEDED);
}

char *
pm_kerberos_negotiate(PmArena *arena, const PmOptions *options,
					  const char *host)
{
	PmBytes token;

	pm_kerberos_step(begin(arena, options, pm_sprintf(arena, "HTTP@%s", host),
						   &host_based_name, &spnego_mechanism),
					 pm_bytes(NULL, 0), &token);
	return pm_sprintf(arena, "Negotiate %s", pm_base64(arena, token));
}

PmBytes
pm_kerberos_wrap(PmKerberos *kerberos, PmBytes message, bool encrypts)
{
	gss_buffer_desc input = as_input(message);
	OM_uint32		minor;
	OM_uint32		major =
		gss.wrap(&minor, kerberos->context, encrypts, GSS_C_QOP_DEFAULT, &input,
				 NULL, new_output(kerberos));

	check(kerberos, major, minor, NULL);
	return output_of(kerberos);
}

PmBytes
pm_kerberos_unwrap(PmKerberos *kerberos, PmBytes wrapped)
{
	gss_buffer_desc input = as_input(wrapped);
	OM_uint32		minor;
	OM_uint32		major = gss.unwrap(&minor, kerberos->context, &input,
									   new_output(kerberos), NULL, NULL);

	/* To the library, a replayed or reordered message is no error. */
	check(kerberos, GSS_SUPPLEMENTARY_INFO(major) ? GSS_S_BAD_MIC : major,
		  minor, NULL);
	return output_of(kerberos);
}
