/*
 * thrift_transport.c
 *		Thrift's SASL transport with the GSSAPI mechanism of RFC 4752.
 *
 * While the two sides negotiate, a message is a status byte, a length of four
 * bytes and a token.  Afterwards it is a length and a frame, which is wrapped
 * if they agreed on a security layer.  Without SASL there are no frames.
 */
#include "catalog/thrift_transport.h"

#include "base/codec/cursor.h"
#include "base/limits.h"
#include "io/auth/kerberos.h"

#define RECEIVE_SIZE   (16 * PM_KB)
#define MAX_TOKEN_SIZE PM_MB

enum
{
	SASL_START = 1,
	SASL_OK,
	SASL_BAD,
	SASL_ERROR,
	SASL_COMPLETE
};

/* The security layers, as bits. */
enum
{
	LAYER_NONE = 1,
	LAYER_INTEGRITY = 2,
	LAYER_PRIVACY = 4
};

typedef struct Transport
{
	PmKerberos *kerberos; /* NULL without SASL */
	int			layer;
	PmBuffer	output;
	PmBuffer	input;
	PmBuffer	unwrapped;
	PmCursor	unread; /* within one of those two */
} Transport;

void
pm_transport_reject(PmConnection *connection, const char *reason)
{
	pm_connection_fail(
		connection, PM_ERROR_CONNECTION, "invalid reply was sent by", reason,
		"The server option \"uri\" must name a port that speaks Thrift's binary protocol, without TLS or frames.");
}

bool
pm_is_sasl_refusal(uint8_t status)
{
	return status == SASL_BAD || status == SASL_ERROR;
}

/* Takes memory only as the bytes come.  Gives none if the connection fails. */
static PmBytes
receive_exactly(PmConnection *connection, size_t length)
{
	PmBuffer *input = &((Transport *) connection->state)->input;

	input->length = 0;
	while (input->length < length && pm_connection_is_sound(connection))
	{
		size_t wanted = pm_min(length - input->length, (size_t) RECEIVE_SIZE);
		void  *room = pm_buffer_reserve(input, wanted);

		input->length += pm_socket_receive(connection, room, wanted);
	}
	return pm_bytes(input->data, input->length == length ? length : 0);
}

static uint32_t
receive_number(PmConnection *connection, size_t size)
{
	PmBytes	 bytes = receive_exactly(connection, size);
	uint32_t number = 0;

	for (size_t i = 0; i < bytes.length; i++)
		number = number << 8 | bytes.data[i];
	return number;
}

static PmBytes
receive_frame(PmConnection *connection, uint32_t max_size)
{
	uint32_t size = receive_number(connection, 4);

	if (size > max_size)
		pm_transport_reject(connection, "A frame is too long");
	return receive_exactly(connection, size);
}

/* A status of 0 is left out. */
static void
send_frame(PmConnection *connection, int status, PmBytes content)
{
	PmBuffer *output = &((Transport *) connection->state)->output;

	output->length = 0;
	if (status != 0)
		pm_append_big_endian(output, status, 1);
	pm_append_big_endian(output, (uint32_t) content.length, 4);
	pm_buffer_append(output, content.data, content.length);
	pm_socket_send(connection, pm_buffer_bytes(output));
}

static PmBytes
receive_token(PmConnection *connection, uint32_t expected_status)
{
	uint32_t status = receive_number(connection, 1);
	PmBytes	 token;

	if (status != expected_status && !pm_is_sasl_refusal(status))
		pm_transport_reject(connection, "It does not follow SASL");
	token = receive_frame(connection, MAX_TOKEN_SIZE);
	if (pm_is_sasl_refusal(status))
		pm_connection_fail(
			connection, PM_ERROR_CREDENTIALS, "Kerberos ticket was rejected by",
			pm_bytes_cstring(connection->arena, token),
			"Check that the server option \"hive_principal\" is the metastore's own principal, and that the clocks agree.");
	return token;
}

/* Takes the strongest layer that is offered, and claims no other identity. */
static void
choose_layer(PmConnection *connection, PmBytes wrapped_offer)
{
	Transport *transport = connection->state;
	PmBytes	   offer = pm_kerberos_unwrap(transport->kerberos, wrapped_offer);
	int		   layers = offer.length == 4 ? offer.data[0] : 0;
	uint8_t	   choice[4] = {0};

	transport->layer = layers & LAYER_PRIVACY	  ? LAYER_PRIVACY
					   : layers & LAYER_INTEGRITY ? LAYER_INTEGRITY
												  : layers & LAYER_NONE;
	if (transport->layer == 0)
		pm_transport_reject(connection, "It offers no known security layer");
	choice[0] = (uint8_t) transport->layer;
	if (transport->layer != LAYER_NONE)
		memset(choice + 1, 0xff, 3); /* the longest frame that we take */
	send_frame(connection, SASL_COMPLETE,
			   pm_kerberos_wrap(transport->kerberos,
								pm_bytes(choice, sizeof(choice)), false));
}

static void
negotiate(PmConnection *connection)
{
	Transport *transport = connection->state;
	PmBytes	   token = pm_bytes(NULL, 0);
	bool	   is_established = false;

	send_frame(connection, SASL_START, pm_cstring_bytes("GSSAPI"));
	while (!is_established && pm_connection_is_sound(connection))
	{
		is_established = pm_kerberos_step(transport->kerberos, token, &token);
		send_frame(connection, SASL_OK, token);
		token = receive_token(connection, SASL_OK);
	}
	if (pm_connection_is_sound(connection))
		choose_layer(connection, token);
	receive_token(connection, SASL_COMPLETE);

	/* A server without SASL takes our first bytes for the length of a name. */
	if (!is_established && connection->failure.code == PM_ERROR_CONNECTION)
		connection->failure.hint =
			"If the metastore does not use Kerberos, drop the server option \"hive_principal\".";
}

void
pm_transport_open(PmConnection *connection, const PmOptions *options,
				  const char *principal)
{
	Transport *transport = pm_new(connection->arena, Transport);

	transport->layer = LAYER_NONE;
	transport->output = transport->input = transport->unwrapped =
		pm_buffer(connection->arena);
	connection->state = transport;
	pm_socket_connect(connection);
	if (principal == NULL || !pm_connection_is_sound(connection))
		return;
	transport->kerberos =
		pm_kerberos_begin(connection->arena, options, principal);
	negotiate(connection);
}

void
pm_transport_send(PmConnection *connection, PmBytes message)
{
	const Transport *transport = connection->state;

	if (!pm_connection_is_sound(connection))
		return;
	if (transport->layer != LAYER_NONE)
		message = pm_kerberos_wrap(transport->kerberos, message,
								   transport->layer == LAYER_PRIVACY);
	if (transport->kerberos != NULL)
		send_frame(connection, 0, message);
	else
		pm_socket_send(connection, message);
}

static PmBytes
receive_more(PmConnection *connection)
{
	Transport *transport = connection->state;
	PmBytes	   frame;

	if (transport->kerberos == NULL)
	{
		void *room = pm_buffer_reserve(&transport->input, RECEIVE_SIZE);

		return pm_bytes(room,
						pm_socket_receive(connection, room, RECEIVE_SIZE));
	}
	frame = receive_frame(connection, PM_MAX_DOCUMENT_SIZE);
	if (transport->layer == LAYER_NONE || !pm_connection_is_sound(connection))
		return frame;

	/* Sending would overwrite the context's own copy. */
	frame = pm_kerberos_unwrap(transport->kerberos, frame);
	transport->unwrapped.length = 0;
	pm_buffer_append(&transport->unwrapped, frame.data, frame.length);
	return pm_buffer_bytes(&transport->unwrapped);
}

void
pm_transport_read(PmConnection *connection, void *room, size_t length)
{
	PmCursor *unread = &((Transport *) connection->state)->unread;
	size_t	  done = 0;

	while (done < length && pm_connection_is_sound(connection))
	{
		PmBytes part = pm_read_bytes(
			unread, pm_min(length - done, pm_cursor_left(unread)));

		if (part.length == 0)
			*unread = pm_cursor(receive_more(connection));
		else if (room != NULL)
			memcpy((char *) room + done, part.data, part.length);
		done += part.length;
	}
	if (room != NULL && done < length)
		memset(room, 0, length);
}
