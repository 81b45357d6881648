#include "controller/manager/http/listener.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/resource.h>
#include <unistd.h>

#include "controller/manager/http/pages.h"
#include "schema/base/log.h"

enum { MAX_CLIENTS = 64, SPARE_CLIENTS = 16, BACKLOG = 128, IDLE_SECONDS = 10, REQUEST_BYTES = 16 * 1024 };
enum { NICENESS = 10 };

struct listener {
	int socket; /* -1 once the server has it */
	bool is_loopback;
	char *url;
	struct MHD_Daemon *server;
	/* For the server's thread. */
	bool has_yielded;
	struct pages pages;
	GQueue clients; /* their connections, the one that has waited longest for a whole request first */
};

static struct addrinfo *resolve(const char *where, GError **error)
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
			  "--listen %s: give a port, or a numeric address and a port, as in 9315, 192.0.2.1:9315 or "
			  "[::1]:9315",
			  where);
		return NULL;
	}
	return found;
}

static void note_address(struct listener *listener)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof address;
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	if (!getsockname(listener->socket, (struct sockaddr *)&address, &size))
		getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
			    NI_NUMERICHOST | NI_NUMERICSERV);
	listener->is_loopback = g_str_has_prefix(host, "127.") || g_str_equal(host, "::1");
	listener->url = strchr(host, ':') ? g_strdup_printf("http://[%s]:%s/", host, port)
					  : g_strdup_printf("http://%s:%s/", host, port);
}

static struct listener *bind_socket(const char *where, GError **error)
{
	struct addrinfo *address = resolve(where, error);

	if (!address)
		return NULL;
	g_autoptr(listener_t) listener = g_new0(struct listener, 1);

	listener->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool bound = listener->socket >= 0 &&
		     !setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
		     !bind(listener->socket, address->ai_addr, address->ai_addrlen) &&
		     !listen(listener->socket, BACKLOG);

	if (bound)
		note_address(listener);
	else
		error_set(error, "--listen %s: %s; choose another address or port", where, g_strerror(errno));
	freeaddrinfo(address);
	return bound ? g_steal_pointer(&listener) : NULL;
}

/* When cores are short, the reconcile loop comes first. On Linux this touches only the calling thread. */
static void yield_to_the_loop(struct listener *listener)
{
	if (!listener->has_yielded)
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
	listener->has_yielded = true;
}

/* Clients that dribble never time out, so once there are too many, the stalest makes room. */
static void track_client(void *context, struct MHD_Connection *connection, void **own G_GNUC_UNUSED,
			 enum MHD_ConnectionNotificationCode code)
{
	struct listener *listener = context;

	if (code != MHD_CONNECTION_NOTIFY_STARTED) {
		g_queue_remove(&listener->clients, connection);
		return;
	}
	yield_to_the_loop(listener);
	g_queue_push_tail(&listener->clients, connection);
	if (listener->clients.length > MAX_CLIENTS)
		shutdown(
			MHD_get_connection_info(g_queue_pop_head(&listener->clients), MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd,
			SHUT_RDWR);
}

/* A web site can point its own name at 127.0.0.1, and so read through a visitor's browser what is served there. */
static bool is_addressed_here(const struct listener *listener, const char *header)
{
	if (!listener->is_loopback || !header || header[0] == '[')
		return true;
	g_autofree char *host = g_strndup(header, strcspn(header, ":"));

	return g_hostname_is_ip_address(host) || !g_ascii_strcasecmp(host, "localhost") ||
	       !g_ascii_strcasecmp(host, g_get_host_name());
}

static void release_body(void *body)
{
	g_bytes_unref(body);
}

/* Takes over the page. */
static enum MHD_Result send_page(struct MHD_Connection *connection, struct page page)
{
	const char *known = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_IF_NONE_MATCH);
	struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
		g_bytes_get_size(page.body), (void *)g_bytes_get_data(page.body, NULL), release_body, page.body);

	if (!response) {
		g_bytes_unref(page.body);
		return MHD_NO;
	}
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	if (page.version)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ETAG, page.version);
	enum MHD_Result queued = MHD_queue_response(
		connection, known && !g_strcmp0(known, page.version) ? MHD_HTTP_NOT_MODIFIED : page.status, response);

	MHD_destroy_response(response);
	return queued;
}

/* The server calls this once for the headers, once for each piece of a body, and once at the end. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
			      const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
			      size_t *body_size, // NOLINT(readability-non-const-parameter): the server's signature
			      void **request)
{
	struct listener *listener = context;

	if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
		return send_page(connection, page_of_text(MHD_HTTP_METHOD_NOT_ALLOWED, "this listener is read-only\n"));
	if (!is_addressed_here(listener,
			       MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST)))
		return send_page(
			connection,
			page_of_text(MHD_HTTP_FORBIDDEN,
				     "this listener is on loopback; ask for it as localhost, or by its address\n"));
	if (*body_size)
		return MHD_NO;
	if (!*request) {
		*request = listener;
		return MHD_YES;
	}
	if (g_queue_remove(&listener->clients, connection))
		g_queue_push_tail(&listener->clients, connection);
	return send_page(connection, pages_get(&listener->pages, path));
}

struct listener *listener_start(const char *where, struct daemon *daemon, struct monitor *monitor, GError **error)
{
	g_autoptr(listener_t) listener = bind_socket(where, error);

	if (!listener)
		return NULL;
	listener->pages = (struct pages){ .daemon = daemon, .monitor = monitor };
	listener->server = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, listener, MHD_OPTION_LISTEN_SOCKET,
		listener->socket, MHD_OPTION_CONNECTION_LIMIT, (unsigned)(MAX_CLIENTS + SPARE_CLIENTS),
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		(size_t)REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION, track_client, listener, MHD_OPTION_END);
	if (!listener->server) {
		error_set(error, "cannot serve %s; this process may be out of threads or descriptors", listener->url);
		return NULL;
	}
	listener->socket = -1;
	log_info("serving the map and the metrics on %s", listener->url);
	if (!listener->is_loopback)
		log_warning("whoever can reach %s can read the fabric's names, cabling and partitions", listener->url);
	return g_steal_pointer(&listener);
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	if (listener->server)
		MHD_stop_daemon(listener->server);
	if (listener->socket >= 0)
		close(listener->socket);
	pages_clear(&listener->pages);
	g_queue_clear(&listener->clients);
	g_free(listener->url);
	g_free(listener);
}
