// SPDX-License-Identifier: MIT
#include "client/web/address.h"

#include "proto/memory.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BACKLOG 128

struct endpoint {
	char host[256];
	const char *port; /* "" when there is none */
};

static bool is_digits(const char *text)
{
	return !text[strspn(text, "0123456789")];
}

static bool split_endpoint(const char *text, struct endpoint *endpoint)
{
	bool bracketed = *text == '[';
	const char *host = text + bracketed;
	size_t length = strcspn(host, bracketed ? "]" : ":");
	const char *rest = host + length;

	if (length >= sizeof(endpoint->host) || (bracketed && *rest++ != ']') ||
	    (*rest && *rest++ != ':'))
		return false;
	memcpy(endpoint->host, host, length);
	endpoint->host[length] = '\0';
	endpoint->port = rest;
	return is_digits(rest) && strlen(rest) <= 5 && strtol(rest, NULL, 10) <= USHRT_MAX;
}

static bool list_has(const char *list, const char *name)
{
	while (list && *list) {
		size_t length = strcspn(list, ", ");

		if (length && length == strlen(name) && !strncasecmp(list, name, length))
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

bool host_is_allowed(const char *header, const char *allowed_list)
{
	char own_name[HOST_NAME_MAX + 1] = "";
	struct endpoint endpoint;
	struct in6_addr address;

	if (!header || !split_endpoint(header, &endpoint))
		return false;
	gethostname(own_name, sizeof(own_name) - 1);
	return inet_pton(AF_INET, endpoint.host, &address) == 1 ||
	       inet_pton(AF_INET6, endpoint.host, &address) == 1 ||
	       list_has("localhost", endpoint.host) || list_has(own_name, endpoint.host) ||
	       list_has(allowed_list, endpoint.host);
}

static struct addrinfo *parse_address(const char *text)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	char *whole = xasprintf("%s%s", is_digits(text) ? ":" : "", text);
	struct addrinfo *found = NULL;
	struct endpoint endpoint;

	if (*text && split_endpoint(whole, &endpoint)) {
		bool local = !*endpoint.host || list_has("localhost", endpoint.host);

		if (getaddrinfo(local ? DEFAULT_ADDRESS : endpoint.host,
				*endpoint.port ? endpoint.port : DEFAULT_PORT, &hints, &found))
			found = NULL;
	}
	free(whole);
	return found;
}

static int describe(struct listener *listener)
{
	struct sockaddr_storage address = { 0 };
	socklen_t length = sizeof(address);
	char host[INET6_ADDRSTRLEN + 32], port[8];

	if (getsockname(listener->fd, (struct sockaddr *)&address, &length) ||
	    getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return -1;
	snprintf(listener->url, sizeof(listener->url),
		 address.ss_family == AF_INET6 ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
	listener->loopback = !strncmp(host, "127.", 4) || !strcmp(host, "::1");
	return 0;
}

int listener_open(struct listener *listener, const char *text, struct failure *failure)
{
	struct addrinfo *address = parse_address(text);
	const int on = 1;

	if (!address)
		return failure_set(failure, FAILURE_USAGE,
				   "--listen takes a numeric address and a port, such as "
				   "127.0.0.1:8080 or [::1]:8080, not \"%s\"",
				   text);
	listener->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	bool failed = listener->fd < 0 ||
		      setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
		      bind(listener->fd, address->ai_addr, address->ai_addrlen) ||
		      listen(listener->fd, BACKLOG) || describe(listener);

	if (failed)
		failure_set(failure, FAILURE_NO_ACCESS,
			    "cannot listen on %s: %s; choose another address or port with --listen",
			    text, strerror(errno));
	if (failed && listener->fd >= 0)
		close(listener->fd);
	freeaddrinfo(address);
	return failed ? -1 : 0;
}
