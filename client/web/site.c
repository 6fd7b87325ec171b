// SPDX-License-Identifier: MIT
#include "client/web/site.h"

#include "client/export/exposition.h"
#include "client/lib/print.h"
#include "client/lib/text.h"
#include "client/web/address.h"
#include "client/web/api.h"
#include "client/web/assets.h"
#include "proto/memory.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* Each may hold one connection to the daemon, which takes 512. */
#define MOST_CONNECTIONS 128
#define IDLE_SECONDS 30
#define API_PREFIX "/api/"

static const char *const common_headers[][2] = {
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Referrer-Policy", "no-referrer" },
	{ "Cache-Control", "no-store" },
	{ "Allow", "GET, HEAD" },
};

static const char *const content_types[][2] = {
	{ ".html", "text/html; charset=utf-8" },
	{ ".css", "text/css; charset=utf-8" },
	{ ".js", "text/javascript; charset=utf-8" },
	{ ".svg", "image/svg+xml" },
};

static enum MHD_Result send_response(struct MHD_Connection *client, unsigned status,
				     const char *type, struct MHD_Response *response)
{
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	for (size_t i = 0; i < ARRAY_SIZE(common_headers); i++)
		MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]);

	enum MHD_Result result = MHD_queue_response(client, status, response);

	MHD_destroy_response(response);
	return result;
}

/* Takes the text. */
static enum MHD_Result send_text(struct MHD_Connection *client, unsigned status, const char *type,
				 char *text)
{
	return send_response(
		client, status, type,
		MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE));
}

static enum MHD_Result refuse(struct MHD_Connection *client, unsigned status, const char *why)
{
	return send_text(client, status, PLAIN_TEXT, xasprintf("%s\n", why));
}

static enum MHD_Result send_asset(struct MHD_Connection *client, const char *path)
{
	const struct asset *asset = assets;
	const char *type = PLAIN_TEXT;

	while (asset->path && !text_equal(asset->path, path))
		asset++;
	if (!asset->path)
		return refuse(client, MHD_HTTP_NOT_FOUND,
			      "No such page. The dashboard is at /, and metrics are at /metrics.");
	for (size_t i = 0; i < ARRAY_SIZE(content_types); i++)
		if (text_equal(strrchr(path, '.'), content_types[i][0]))
			type = content_types[i][1];
	return send_response(client, MHD_HTTP_OK, type,
			     MHD_create_response_from_buffer(asset->size, (void *)asset->bytes,
							     MHD_RESPMEM_PERSISTENT));
}

/* A scrape without a daemon succeeds, with `iolens_up 0`. The reason is logged once an outage. */
static enum MHD_Result send_metrics(struct MHD_Connection *client, const struct site *site)
{
	static atomic_bool was_down;

	/* Prometheus would store an old host's totals as today's. */
	if (site->source->from)
		return send_text(client, MHD_HTTP_NOT_FOUND, "text/plain",
				 xstrdup("A recording has no /metrics: see `iolens --from FILE "
					 "prometheus`.\n"));

	struct connection *connection = connection_new(site->socket_path, site->timeout_ms);
	struct failure failure = { 0 };
	char *text = exposition_scrape(connection, site->with_who, 0, &failure);

	if (!atomic_exchange(&was_down, failure.code != 0) && failure.code)
		print_error("%s", failure.message);
	failure_clear(&failure);
	connection_free(connection);
	return send_text(client, MHD_HTTP_OK, EXPOSITION_CONTENT_TYPE, text);
}

static const char *header(struct MHD_Connection *client, const char *name)
{
	return MHD_lookup_connection_value(client, MHD_HEADER_KIND, name);
}

static enum MHD_Result send_call(struct MHD_Connection *client, const struct site *site,
				 const char *method)
{
	struct api_reply reply = api_call(
		site, method, MHD_lookup_connection_value(client, MHD_GET_ARGUMENT_KIND, "params"),
		MHD_lookup_connection_value(client, MHD_GET_ARGUMENT_KIND, "view"));

	if (reply.text)
		return send_text(client, reply.status, reply.type, reply.text);
	return send_response(
		client, reply.status, reply.type,
		MHD_create_response_from_fd((size_t)lseek(reply.file, 0, SEEK_END), reply.file));
}

/* Another site's page cannot read the answers, but it could still keep the daemon busy. */
static bool is_from_other_site(struct MHD_Connection *client)
{
	const char *origin = header(client, "Sec-Fetch-Site");

	return (text_equal(origin, "cross-site") || text_equal(origin, "same-site")) &&
	       !text_equal(header(client, "Sec-Fetch-Dest"), "document");
}

static enum MHD_Result handle(void *argument, struct MHD_Connection *client, const char *path,
			      const char *verb, const char *version, const char *upload,
			      size_t *upload_size, void **request)
{
	const struct site *site = argument;

	if (!host_is_allowed(header(client, MHD_HTTP_HEADER_HOST), site->allowed_hosts))
		return refuse(client, MHD_HTTP_FORBIDDEN,
			      "This Host header is not allowed. Use the IP address or localhost, "
			      "or start iolens web with --allow-host NAME.");
	if (!text_equal(verb, MHD_HTTP_METHOD_GET) && !text_equal(verb, MHD_HTTP_METHOD_HEAD))
		return refuse(client, MHD_HTTP_METHOD_NOT_ALLOWED,
			      "iolens web is read-only: use GET.");
	if (is_from_other_site(client))
		return refuse(client, MHD_HTTP_FORBIDDEN,
			      "Pages of other sites may not use this one.");
	/* Answering before the whole request is in would close the connection. */
	if (!*request || *upload_size) {
		*request = argument;
		*upload_size = 0;
		return MHD_YES;
	}
	if (text_equal(path, "/metrics"))
		return send_metrics(client, site);
	if (site->metrics_only)
		return refuse(client, MHD_HTTP_NOT_FOUND,
			      "Only /metrics is served, because of --metrics-only.");
	if (!strncmp(path, API_PREFIX, strlen(API_PREFIX)))
		return send_call(client, site, path + strlen(API_PREFIX));
	return send_asset(client, text_equal(path, "/") ? "/index.html" : path);
}

/* A thread for each connection: a daemon that is slow to answer holds up no other request. */
struct MHD_Daemon *site_start(const struct site *site, int listener)
{
	return MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
		NULL, handle, (void *)site, MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
}
