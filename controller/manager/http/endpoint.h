/* What the daemon's HTTP servers share: a socket that listens, and a way to answer. */
#pragma once

#include <microhttpd.h>

#include "schema/base/error.h"

struct endpoint {
	int socket; /* -1 once a server has it */
	bool is_loopback;
	char *url;
};

/* `where` is "[ADDRESS:]PORT", on loopback if no address is given. `option` is for errors. */
struct endpoint *endpoint_open(const char *option, const char *where, const char *scheme, GError **error);
void endpoint_free(struct endpoint *endpoint);
/* For when MHD_start_daemon() has failed. Returns false. */
bool endpoint_report_no_server(const struct endpoint *endpoint, GError **error);

/* Takes over the body. `headers` has names and values in turn, and ends with a NULL name. A NULL value is left out. */
enum MHD_Result http_send(struct MHD_Connection *connection, unsigned status, const char *type, GBytes *body,
			  const char *const *headers);

static inline const char *http_header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static inline int http_socket(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}
