#include "controller/manager/http/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

enum { BACKLOG = 512 };

static struct addrinfo *resolve(const char *option, const char *where, GError **error)
{
	const char *colon = strrchr(where, ':'), *port = colon ? colon + 1 : where;
	bool bracketed = colon && where[0] == '[' && colon[-1] == ']';
	g_autofree char *host =
		colon ? g_strndup(where + bracketed, (size_t)(colon - where) - (bracketed ? 2 : 0)) : NULL;
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	bool is_default = !host || !*host || g_str_equal(host, "localhost");
	struct addrinfo *found = NULL;

	if (!g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL) ||
	    (host && !bracketed && strchr(host, ':')) ||
	    getaddrinfo(is_default ? "127.0.0.1" : host, port, &hints, &found)) {
		error_set(error,
			  "%s %s: give a port, or a numeric address and a port, as in 9315, 192.0.2.1:9315 or "
			  "[::1]:9315",
			  option, where);
		return NULL;
	}
	return found;
}

static struct endpoint *describe(int socket, const char *scheme)
{
	struct endpoint *endpoint = g_new0(struct endpoint, 1);
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof address;
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	if (!getsockname(socket, (struct sockaddr *)&address, &size))
		getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
			    NI_NUMERICHOST | NI_NUMERICSERV);
	endpoint->socket = socket;
	endpoint->is_loopback = g_str_has_prefix(host, "127.") || g_str_equal(host, "::1");
	endpoint->url = strchr(host, ':') ? g_strdup_printf("%s://[%s]:%s/", scheme, host, port)
					  : g_strdup_printf("%s://%s:%s/", scheme, host, port);
	return endpoint;
}

struct endpoint *endpoint_open(const char *option, const char *where, const char *scheme, GError **error)
{
	struct addrinfo *address = resolve(option, where, error);

	if (!address)
		return NULL;
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool bound = fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
		     !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, BACKLOG);

	if (!bound)
		error_set(error, "%s %s: %s; choose another address or port", option, where, g_strerror(errno));
	if (!bound && fd >= 0)
		close(fd);
	freeaddrinfo(address);
	return bound ? describe(fd, scheme) : NULL;
}

void endpoint_free(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	if (endpoint->socket >= 0)
		close(endpoint->socket);
	g_free(endpoint->url);
	g_free(endpoint);
}

bool endpoint_report_no_server(const struct endpoint *endpoint, GError **error)
{
	return error_set(error, "cannot serve %s; this process may be out of threads or descriptors", endpoint->url);
}

static void release_body(void *body)
{
	g_bytes_unref(body);
}

enum MHD_Result http_send(struct MHD_Connection *connection, unsigned status, const char *type, GBytes *body,
			  const char *const *headers)
{
	struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
		g_bytes_get_size(body), (void *)g_bytes_get_data(body, NULL), release_body, body);

	if (!response) {
		g_bytes_unref(body);
		return MHD_NO;
	}
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	for (; headers[0]; headers += 2)
		if (headers[1])
			MHD_add_response_header(response, headers[0], headers[1]);
	enum MHD_Result queued = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return queued;
}
