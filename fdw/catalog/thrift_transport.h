/*
 * thrift_transport.h
 *		The stream of bytes to a Thrift server: bare, or through SASL.
 */
#ifndef PM_CATALOG_THRIFT_TRANSPORT_H
#define PM_CATALOG_THRIFT_TRANSPORT_H

#include "base/buffer.h"
#include "catalog/connection.h"

/*
 * Connects, and sets the connection's state.  Given the server's principal, it
 * also authenticates with the options' Kerberos identity.
 */
extern void pm_transport_open(PmConnection	  *connection,
							  const PmOptions *options, const char *principal);

/* Sends a whole message. */
extern void pm_transport_send(PmConnection *connection, PmBytes message);

/* Fills the room, with zeroes once the connection has failed.  NULL skips. */
extern void pm_transport_read(PmConnection *connection, void *room,
							  size_t length);

/* Notes that the server has broken the protocol, in the way given. */
extern void pm_transport_reject(PmConnection *connection, const char *reason);

/* Is this the first byte of a SASL server's refusal? */
extern bool pm_is_sasl_refusal(uint8_t status);

/* Appends a big-endian number of that many bytes. */
static inline void
pm_append_big_endian(PmBuffer *out, uint32_t number, int size)
{
	uint8_t *bytes = pm_buffer_extend(out, size);

	for (int i = size - 1; i >= 0; i--, number >>= 8)
		bytes[i] = (uint8_t) number;
}

#endif
