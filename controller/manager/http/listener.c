#include "controller/manager/http/listener.h"

#include "controller/manager/http/endpoint.h"
#include "controller/manager/http/questions.h"
#include "controller/manager/http/worker.h"
#include "schema/base/log.h"
#include "schema/base/parallel.h"

enum { MAX_CLIENTS = 64, SPARE_CLIENTS = 16, IDLE_SECONDS = 10, REQUEST_BYTES = 16 * 1024 };

struct listener {
	struct endpoint *endpoint;
	struct MHD_Daemon *server;
	struct worker *worker;
	/* For the server's thread. */
	struct pages pages;
	GQueue clients; /* their connections, the one that has waited longest for a whole request first */
};

/* Clients that dribble never time out, so once there are too many, the stalest makes room. */
static void track_client(void *context, struct MHD_Connection *connection, void **own G_GNUC_UNUSED,
			 enum MHD_ConnectionNotificationCode code)
{
	struct listener *listener = context;

	if (code != MHD_CONNECTION_NOTIFY_STARTED) {
		g_queue_remove(&listener->clients, connection);
		return;
	}
	thread_yield_to_the_loop();
	g_queue_push_tail(&listener->clients, connection);
	if (listener->clients.length > MAX_CLIENTS)
		shutdown(http_socket(g_queue_pop_head(&listener->clients)), SHUT_RDWR);
}

/* A web site can point its own name at 127.0.0.1, and so read through a visitor's browser what is served there. */
static bool is_addressed_here(const struct listener *listener, const char *header)
{
	if (!listener->endpoint->is_loopback || !header || header[0] == '[')
		return true;
	g_autofree char *host = g_strndup(header, strcspn(header, ":"));

	return g_hostname_is_ip_address(host) || !g_ascii_strcasecmp(host, "localhost") ||
	       !g_ascii_strcasecmp(host, g_get_host_name());
}

/* Takes over the page. */
static enum MHD_Result send_page(struct MHD_Connection *connection, struct page page)
{
	const char *known = http_header(connection, MHD_HTTP_HEADER_IF_NONE_MATCH);

	return http_send(connection, known && !g_strcmp0(known, page.version) ? MHD_HTTP_NOT_MODIFIED : page.status,
			 page.type, page.body,
			 (const char *const[]){ MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache", MHD_HTTP_HEADER_ALLOW,
						"GET, HEAD", MHD_HTTP_HEADER_ETAG, page.version, NULL });
}

/* NULL for an empty one too. */
static const char *argument(struct MHD_Connection *connection, const char *name)
{
	const char *value = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);

	return value && *value ? value : NULL;
}

static void end_request(void *context G_GNUC_UNUSED, struct MHD_Connection *connection G_GNUC_UNUSED, void **request,
			enum MHD_RequestTerminationCode code G_GNUC_UNUSED)
{
	g_autofree struct errand *errand = g_steal_pointer(request);

	if (errand)
		g_bytes_unref(errand->page.body);
}

/* The server calls this for the headers, for each piece of a body, at the end, and when the worker has a page. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
			      const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
			      size_t *body_size, // NOLINT(readability-non-const-parameter): the server's signature
			      void **request)
{
	struct listener *listener = context;

	if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
		return send_page(connection, page_of_text(MHD_HTTP_METHOD_NOT_ALLOWED, "this listener is read-only\n"));
	if (!is_addressed_here(listener, http_header(connection, MHD_HTTP_HEADER_HOST)))
		return send_page(
			connection,
			page_of_text(MHD_HTTP_FORBIDDEN,
				     "this listener is on loopback; ask for it as localhost, or by its address\n"));
	if (*body_size)
		return MHD_NO;
	struct errand *errand = *request;

	if (!errand) {
		*request = g_new0(struct errand, 1);
		return MHD_YES;
	}
	if (errand->page.body) {
		g_bytes_ref(errand->page.body);
		return send_page(connection, errand->page);
	}
	if (g_queue_remove(&listener->clients, connection))
		g_queue_push_tail(&listener->clients, connection);
	errand->connection = connection;
	errand->request = (struct page_request){ path, argument(connection, "since"), argument(connection, "node"),
						 argument(connection, "port"), argument(connection, "hosts") };
	if (question_is_known(path))
		return worker_take(listener->worker, errand) ? MHD_YES : MHD_NO;
	return send_page(connection, pages_get(&listener->pages, path));
}

struct listener *listener_start(const char *where, const char *state_dir, struct daemon *daemon,
				struct monitor *monitor, const struct api_counters *api, GError **error)
{
	struct endpoint *endpoint = endpoint_open("--listen", where, "http", error);

	if (!endpoint)
		return NULL;
	g_autoptr(listener_t) listener = g_new0(struct listener, 1);

	listener->endpoint = endpoint;
	listener->pages = (struct pages){ .state_dir = state_dir, .daemon = daemon, .monitor = monitor, .api = api };
	listener->worker = worker_start(&listener->pages);
	listener->server = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, answer, listener,
		MHD_OPTION_LISTEN_SOCKET, endpoint->socket, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)(MAX_CLIENTS + SPARE_CLIENTS), MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION, track_client,
		listener, MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL, MHD_OPTION_END);
	if (!listener->server) {
		endpoint_report_no_server(endpoint, error);
		return NULL;
	}
	endpoint->socket = -1;
	log_info("serving the map and the metrics on %s", endpoint->url);
	if (!endpoint->is_loopback)
		log_warning("whoever can reach %s can read the fabric's names, cabling and partitions", endpoint->url);
	return g_steal_pointer(&listener);
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	worker_stop(listener->worker);
	if (listener->server)
		MHD_stop_daemon(listener->server);
	worker_free(listener->worker);
	endpoint_free(listener->endpoint);
	pages_clear(&listener->pages);
	g_queue_clear(&listener->clients);
	g_free(listener);
}
