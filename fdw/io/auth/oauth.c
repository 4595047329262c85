/*
 * oauth.c
 *		Asks for OAuth 2.0 access tokens.
 */
#include "io/auth/oauth.h"

#include <stdlib.h>

#include "io/clock.h"
#include "io/http/http.h"
#include "io/http/url.h"

/* For a token that does not say when it expires, or claims too much. */
#define USUAL_LIFE_SECONDS	 600
#define LONGEST_LIFE_SECONDS 86400

/*
 * Azure's services send some numbers as strings.  Gives 0 for any other value.
 */
static int64_t
read_seconds(const json_t *reply, const char *name)
{
	const json_t *value = json_object_get(reply, name);

	return json_is_string(value) ? strtoll(json_string_value(value), NULL, 10)
								 : json_integer_value(value);
}

PmCredentials
pm_oauth_parse(PmArena *arena, PmBytes text, const char *peer)
{
	const json_t *reply = pm_json_try_parse(arena, text);
	const char	 *token =
		json_string_value(json_object_get(reply, "access_token"));
	int64_t life = read_seconds(reply, "expires_in");
	int64_t end = read_seconds(reply, "expires_on");

	if (token == NULL || *token == '\0')
		pm_error(PM_ERROR_CREDENTIALS, "%s sent no valid credentials", peer);
	if (life <= 0)
		life =
			end > 0 ? pm_max(end - pm_unix_ms() / 1000, 0) : USUAL_LIFE_SECONDS;
	return (PmCredentials){
		.token = token,
		.expires_at = pm_unix_ms() + pm_min(life, LONGEST_LIFE_SECONDS) * 1000};
}

static pm_noreturn void
raise_refusal(PmHttpCall *call, const PmTokenRequest *request)
{
	const json_t	 *reply = pm_json_try_parse(call->arena, call->reply->body);
	const char *const secrets[] = {
		request->secret,
		pm_url_encode(call->arena, request->secret, PM_ENCODE_ALL)};

	pm_error_with(
		PM_ERROR_CREDENTIALS,
		pm_http_detail(
			call->arena, call,
			json_string_value(json_object_get(reply, "error")),
			json_string_value(json_object_get(reply, "error_description")),
			secrets, pm_lengthof(secrets)),
		request->hint, "%s refused to give an access token", call->peer);
}

PmCredentials
pm_oauth_request(PmArena *arena, const PmTokenRequest *request)
{
	PmHttpCall *call = pm_http_create(arena);
	PmUrl		url = pm_url_parse(arena, request->url, "token service");

	call->peer = pm_sprintf(arena, "token service \"%s\"", url.authority);
	call->message.url = pm_url_text(arena, &url, "");
	call->message.ca_file = request->ca_file;
	pm_http_body(call, "POST", "application/x-www-form-urlencoded",
				 pm_buffer_bytes(&request->form));
	pm_http_start(call);
	if (!pm_reply_succeeded(pm_http_wait(call)))
		raise_refusal(call, request);
	return pm_oauth_parse(arena, call->reply->body, call->peer);
}
