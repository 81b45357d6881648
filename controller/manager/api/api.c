#include "controller/manager/api/api.h"

#include <sys/eventfd.h>
#include <sys/select.h>
#include <unistd.h>

#include "controller/manager/api/answer.h"
#include "controller/manager/api/connections.h"
#include "controller/manager/api/credentials.h"
#include "schema/base/json.h"
#include "schema/base/log.h"
#include "schema/base/parallel.h"

enum { HEAD_BYTES = 128 * 1024, BODY_BYTES = 1024 * 1024, FORM_BYTES = 4096 };
/* A client that is still sending would miss its refusal, so a body up to this size is read to its end and dropped. */
enum { DROPPED_BYTES = 64 * 1024 * 1024 };
enum { READERS = 2, WRITERS = 64, CALLS_PER_CLIENT = 256, SPARE_CONNECTIONS = 32 };
enum { TICK_MS = 250, LOG_BURST = 20, LOG_SECONDS = 10 };

struct api {
	struct daemon *daemon;
	struct api_counters *counters;
	struct endpoint *endpoint;
	struct MHD_Daemon *server;
	GThreadPool *readers, *writers; /* apart, so that no read waits for a pass */
	GThread *thread;
	int wakeup; /* an eventfd, since the server does not wake a thread that is not its own */
	atomic_bool is_stopping;
	/* For that thread. */
	struct credentials *credentials;
	GQueue connections;
	unsigned logged[API_RESULT_COUNT]; /* refusals, since `log_began` */
	int64_t log_began;
};

bool api_check_options(const struct api_options *options, GError **error)
{
	if (!options->where && (options->clients || options->certificate || options->key || options->client_ca))
		return error_set(
			error, "--api-clients, --api-cert, --api-key and --api-client-ca need a port; add --api PORT");
	if (options->where && !options->clients)
		return error_set(error,
				 "--api needs its clients; add --api-clients FILE, with entries from `fabctl token`");
	if (!options->certificate != !options->key)
		return error_set(error, "--api-cert and --api-key need each other; give both");
	return !options->client_ca || options->certificate ||
	       error_set(error, "--api-client-ca needs TLS; add --api-cert FILE and --api-key FILE");
}

/* Takes over the value. */
static GString *text_of(json_t *json)
{
	GString *text = g_string_new(NULL);

	json_append_to(text, json, JSON_COMPACT | JSON_ENCODE_ANY);
	return text;
}

static void work(void *item, void *context)
{
	struct connection *connection = item;
	const struct api *api = context;
	g_autoptr(arena_t) arena = arena_new();
	json_t *answer = NULL;
	struct call call;

	thread_yield_to_the_loop();
	if (call_parse(arena, connection->method, connection->target, connection->body->str, connection->body->len,
		       &call, &connection->refusal))
		answer = api_answer(arena, api->daemon, connection->client, &call, &connection->refusal);
	if (answer)
		connection->answer = text_of(answer);
	MHD_resume_connection(connection->handle);
	eventfd_write(api->wakeup, 1);
}

/* Counts and logs the refusal, and gives the body of its answer. */
static GString *note_refusal(struct api *api, const struct connection *connection)
{
	const GError *refusal = connection->refusal;
	enum api_result result = refusal->code == MHD_HTTP_UNAUTHORIZED          ? API_UNAUTHORIZED
				 : refusal->code == MHD_HTTP_SERVICE_UNAVAILABLE ? API_UNAVAILABLE
										 : API_REFUSED;
	g_autofree char *address = connection_address(connection);
	int64_t now = g_get_monotonic_time();

	api->counters->calls[result]++;
	if (now - api->log_began > LOG_SECONDS * G_TIME_SPAN_SECOND) {
		memset(api->logged, 0, sizeof api->logged);
		api->log_began = now;
	}
	if (api->logged[result]++ < LOG_BURST)
		log_warning("the API answers %d to %s at %s: %s", refusal->code,
			    connection->client ? connection->client : "a caller", address, refusal->message);
	return text_of(json_pack("{ss}", "error", refusal->message));
}

/* Sends the connection's refusal, or else its answer. Only a client that has logged in keeps its connection. */
static enum MHD_Result reply(struct api *api, struct connection *connection, const char *cookie)
{
	unsigned status = connection->refusal ? (unsigned)connection->refusal->code : MHD_HTTP_OK;
	GString *body = connection->refusal ? note_refusal(api, connection) : g_steal_pointer(&connection->answer);

	api->counters->calls[API_DONE] += !connection->refusal;
	connection_enter(&api->connections, connection, PHASE_SENDING);
	return http_send(connection->handle, status, "application/json", g_string_free_to_bytes(body),
			 (const char *const[]){ MHD_HTTP_HEADER_CACHE_CONTROL, "no-store", MHD_HTTP_HEADER_SET_COOKIE,
						cookie, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
						status == MHD_HTTP_UNAUTHORIZED ? "Basic realm=\"fabctl\"" : NULL,
						MHD_HTTP_HEADER_CONNECTION, connection->client ? NULL : "close",
						NULL });
}

static void refresh(struct api *api)
{
	api->counters->has_bad_file = !credentials_refresh(api->credentials);
}

static bool is_login_form(const struct connection *connection)
{
	return g_str_equal(connection->method, MHD_HTTP_METHOD_POST) && g_str_equal(connection->target, "/dologin");
}

static void check_size(struct connection *connection, uint64_t size)
{
	unsigned limit = connection->client ? BODY_BYTES : FORM_BYTES;

	if (size > limit && !connection->refusal)
		api_refuse(&connection->refusal, MHD_HTTP_CONTENT_TOO_LARGE,
			   "a body may have at most %u bytes; send fewer members at a time", limit);
}

static enum MHD_Result take_headers(struct api *api, struct connection *connection, const char *method)
{
	struct MHD_Connection *handle = connection->handle;
	const char *length = http_header(handle, MHD_HTTP_HEADER_CONTENT_LENGTH);
	uint64_t size = length ? g_ascii_strtoull(length, NULL, 10) : 0;
	const struct login login = { http_header(handle, MHD_HTTP_HEADER_AUTHORIZATION),
				     MHD_lookup_connection_value(handle, MHD_COOKIE_KIND, SESSION_COOKIE),
				     connection->session };

	connection->method = g_strdup(method);
	connection->body = g_string_new(NULL);
	refresh(api);
	/* A browser would lend its user's login to any page. */
	if (http_header(handle, MHD_HTTP_HEADER_ORIGIN))
		api_refuse(&connection->refusal, MHD_HTTP_FORBIDDEN,
			   "web pages may not call this API; send no Origin header");
	else if (!is_login_form(connection))
		connection->client = credentials_identify(api->credentials, login, &connection->refusal);
	check_size(connection, size);
	if (connection->refusal && (size > DROPPED_BYTES || http_header(handle, MHD_HTTP_HEADER_EXPECT)))
		return reply(api, connection, NULL);
	return MHD_YES;
}

static enum MHD_Result open_session(struct api *api, struct connection *connection)
{
	g_autofree char *value =
		credentials_open_session(api->credentials, connection->body->str, &connection->refusal);
	g_autofree char *cookie = value ? g_strdup_printf(SESSION_COOKIE "=%s; Path=/; HttpOnly; SameSite=Strict%s",
							  value, connection->session ? "; Secure" : "")
					: NULL;

	connection->answer = text_of(json_object());
	return reply(api, connection, cookie);
}

static enum MHD_Result dispatch(struct api *api, struct connection *connection)
{
	if (connection->refusal)
		return reply(api, connection, NULL);
	if (!connection->client)
		return open_session(api, connection);
	if (api->is_stopping)
		api_refuse(&connection->refusal, MHD_HTTP_SERVICE_UNAVAILABLE,
			   "this manager is stopping; ask the next master");
	else if (connections_count_working(&api->connections, connection->client) >= CALLS_PER_CLIENT)
		api_refuse(&connection->refusal, MHD_HTTP_TOO_MANY_REQUESTS,
			   "a client may have %d calls under way; wait for an answer before the next",
			   CALLS_PER_CLIENT);
	if (connection->refusal)
		return reply(api, connection, NULL);
	connection_enter(&api->connections, connection, PHASE_WORKING);
	MHD_suspend_connection(connection->handle);
	g_thread_pool_push(g_str_equal(connection->method, MHD_HTTP_METHOD_GET) ? api->readers : api->writers,
			   connection, NULL);
	return MHD_YES;
}

/* The server calls this for the headers, for each piece of a body, at its end, and again when a worker is done. */
static enum MHD_Result advance(void *context, struct MHD_Connection *handle, const char *path G_GNUC_UNUSED,
			       const char *method, const char *version G_GNUC_UNUSED, const char *piece, size_t *size,
			       void **request G_GNUC_UNUSED)
{
	struct connection *connection = connection_of(handle);

	if (connection->phase == PHASE_WORKING)
		return reply(context, connection, NULL);
	if (connection->phase != PHASE_RECEIVING)
		return MHD_NO;
	if (!connection->body)
		return take_headers(context, connection, method);
	if (!*size)
		return dispatch(context, connection);
	check_size(connection, connection->body->len + *size);
	if (!connection->refusal)
		g_string_append_len(connection->body, piece, (gssize)*size);
	*size = 0;
	return MHD_YES;
}

/* Only here is the target as it was sent. Once decoded, a path would end at a %00, and could name another call. */
static void *begin_request(void *context, const char *target, struct MHD_Connection *handle)
{
	struct api *api = context;
	struct connection *connection = connection_of(handle);

	connection->target = g_strdup(target ? target : "");
	connection_enter(&api->connections, connection, PHASE_RECEIVING);
	return NULL;
}

static void end_request(void *context, struct MHD_Connection *handle, void **request G_GNUC_UNUSED,
			enum MHD_RequestTerminationCode code G_GNUC_UNUSED)
{
	struct api *api = context;

	connection_end_request(&api->connections, connection_of(handle));
}

static void track_connection(void *context, struct MHD_Connection *handle, void **own,
			     enum MHD_ConnectionNotificationCode code)
{
	struct api *api = context;

	if (code != MHD_CONNECTION_NOTIFY_STARTED) {
		connection_free(&api->connections, *own);
		return;
	}
	*own = connection_new(&api->connections, handle, credentials_tls(api->credentials));
	connections_make_room(&api->connections);
}

static void cut_overdue(struct api *api, int64_t now)
{
	for (GList *link = api->connections.head; link;) {
		struct connection *connection = link->data;

		link = link->next;
		if (!connection_is_overdue(connection, now))
			continue;
		if (connection->phase != PHASE_RECEIVING) {
			connection_cut(&api->connections, connection, 0, NULL);
			continue;
		}
		if (!connection->refusal)
			api_refuse(&connection->refusal, MHD_HTTP_REQUEST_TIMEOUT,
				   "the request took more than %d seconds to arrive; send it at once", RECEIVE_SECONDS);
		g_autoptr(GString) body = note_refusal(api, connection);

		connection_cut(&api->connections, connection, (unsigned)connection->refusal->code, body->str);
	}
}

/* By select(): with epoll, libmicrohttpd 0.9.75 spins for as long as a TLS handshake waits for its peer. */
static void run_server(const struct api *api)
{
	fd_set readable, writable, failed;
	MHD_UNSIGNED_LONG_LONG due_ms = TICK_MS;
	MHD_socket last = api->wakeup;
	eventfd_t count;

	FD_ZERO(&readable);
	FD_ZERO(&writable);
	FD_ZERO(&failed);
	FD_SET(api->wakeup, &readable);
	MHD_get_fdset(api->server, &readable, &writable, &failed, &last);
	MHD_get_timeout(api->server, &due_ms);
	if (select(last + 1, &readable, &writable, &failed,
		   &(struct timeval){ .tv_usec = (long)MIN(due_ms, TICK_MS) * 1000 }) < 0)
		return;
	if (FD_ISSET(api->wakeup, &readable))
		eventfd_read(api->wakeup, &count);
	MHD_run_from_select(api->server, &readable, &writable, &failed);
}

static void *serve(void *context)
{
	struct api *api = context;
	int64_t next_tick = 0;

	thread_yield_to_the_loop();
	while (!api->is_stopping || connections_count_working(&api->connections, NULL)) {
		run_server(api);
		int64_t now = g_get_monotonic_time();

		if (now < next_tick)
			continue;
		next_tick = now + TICK_MS * G_TIME_SPAN_MILLISECOND;
		refresh(api);
		cut_overdue(api, now);
	}
	return NULL;
}

/* The server insists on a source of certificates, though each connection gets the current one from tls_serve(). */
static int give_no_certificate(void)
{
	return -1;
}

static bool start_server(struct api *api, GError **error)
{
	bool has_tls = credentials_tls(api->credentials);
	struct MHD_OptionItem tls_options[] = { { MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)give_no_certificate },
						{ MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_PRIORITIES },
						{ MHD_OPTION_END, 0, NULL } };

	if (api->wakeup < 0 || api->wakeup >= FD_SETSIZE)
		return endpoint_report_no_server(api->endpoint, error);
	api->server = MHD_start_daemon(
		MHD_ALLOW_SUSPEND_RESUME | (has_tls ? MHD_USE_TLS : 0), 0, NULL, NULL, advance, api,
		MHD_OPTION_LISTEN_SOCKET, api->endpoint->socket, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)(MAX_CONNECTIONS + SPARE_CONNECTIONS), MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEAD_BYTES,
		MHD_OPTION_NOTIFY_CONNECTION, track_connection, api, MHD_OPTION_URI_LOG_CALLBACK, begin_request, api,
		MHD_OPTION_NOTIFY_COMPLETED, end_request, api, MHD_OPTION_ARRAY,
		has_tls ? tls_options : &tls_options[G_N_ELEMENTS(tls_options) - 1], MHD_OPTION_END);
	if (!api->server)
		return endpoint_report_no_server(api->endpoint, error);
	api->endpoint->socket = -1;
	/* Threads of their own, since a shared one would take its low priority to other pools. */
	api->readers = g_thread_pool_new(work, api, READERS, TRUE, NULL);
	api->writers = g_thread_pool_new(work, api, WRITERS, TRUE, NULL);
	api->thread = g_thread_new("api", serve, api);
	return true;
}

struct api *api_start(const struct api_options *options, struct daemon *daemon, struct api_counters *counters,
		      GError **error)
{
	g_autoptr(api_t) api = g_new0(struct api, 1);

	api->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	api->daemon = daemon;
	api->counters = counters;
	if (!(api->credentials = credentials_load(options, error)) ||
	    !(api->endpoint = endpoint_open("--api", options->where, options->certificate ? "https" : "http", error)))
		return NULL;
	if (!options->certificate && !api->endpoint->is_loopback) {
		error_set(
			error,
			"--api %s: tokens would cross the network in the clear; add --api-cert FILE and --api-key FILE",
			options->where);
		return NULL;
	}
	if (!start_server(api, error))
		return NULL;
	log_info("serving the API on %sufmRest", api->endpoint->url);
	return g_steal_pointer(&api);
}

void api_free(struct api *api)
{
	if (!api)
		return;
	api->is_stopping = true;
	if (api->server) {
		eventfd_write(api->wakeup, 1);
		g_thread_join(api->thread);
		g_thread_pool_free(api->readers, FALSE, TRUE);
		g_thread_pool_free(api->writers, FALSE, TRUE);
		MHD_stop_daemon(api->server);
	}
	if (api->wakeup >= 0)
		close(api->wakeup);
	endpoint_free(api->endpoint);
	credentials_free(api->credentials);
	g_free(api);
}
