/* SPDX-License-Identifier: MIT */
/*
 * A table of what is under way, by its address in the kernel. The including file first defines
 * FLIGHT_BITS and `struct flight`, which starts with `__u64 owner`: that address, plus IN_FLIGHT.
 * Addresses come back, so an idle slot keeps its.
 */
#ifndef IOLENS_BPF_FLIGHTS_H
#define IOLENS_BPF_FLIGHTS_H

#define FLIGHTS (1 << FLIGHT_BITS)
#define FLIGHT_PROBES 12
#define IN_FLIGHT 1
/* The verifier follows a function once, but a loop in every turn. */
#define FLIGHT_GROUP 64

static struct flight flights[FLIGHTS] __attribute__((aligned(32)));

static __always_inline struct flight *flight_at(__u64 request, __u32 probe)
{
	__u64 index = (request * 0x9e3779b97f4a7c15 >> (64 - FLIGHT_BITS)) + probe;

	barrier_var(index);
	return &flights[index % FLIGHTS];
}

/* The probe at which this request has its slot, or -1. */
__noinline int flight_search(__u64 request)
{
#pragma nounroll
	for (int probe = 0; probe < FLIGHT_PROBES; probe++)
		if ((READ_ONCE(flight_at(request, probe)->owner) & ~IN_FLIGHT) == request)
			return probe;
	return -1;
}

static __always_inline bool flight_claim(struct flight *flight, __u64 idle_owner, __u64 request)
{
	__u64 owner = __sync_val_compare_and_swap(&flight->owner, idle_owner, request | IN_FLIGHT);

	barrier_var(owner);
	return owner == idle_owner;
}

__noinline int flight_search_or_claim(__u64 request)
{
	int own = flight_search(request);

	if (own >= 0 && (READ_ONCE(flight_at(request, own)->owner) == (request | IN_FLIGHT) ||
			 flight_claim(flight_at(request, own), request, request)))
		return own;
#pragma nounroll
	for (int probe = 0; probe < FLIGHT_PROBES; probe++) {
		struct flight *flight = flight_at(request, probe);
		__u64 owner = READ_ONCE(flight->owner);

		if (!(owner & IN_FLIGHT) && flight_claim(flight, owner, request))
			return probe;
	}
	return -1;
}

static __always_inline struct flight *flight_begin(__u64 request)
{
	struct flight *home = flight_at(request, 0);

	if (likely(flight_claim(home, request, request)))
		return home;
	int probe = flight_search_or_claim(request);

	return probe < 0 ? NULL : flight_at(request, probe);
}

static __always_inline struct flight *flight_find(__u64 request)
{
	struct flight *flight = flight_at(request, 0);

	if (likely(READ_ONCE(flight->owner) == (request | IN_FLIGHT)))
		return flight;
	int probe = flight_search(request);

	flight = flight_at(request, probe);
	return probe >= 0 && READ_ONCE(flight->owner) == (request | IN_FLIGHT) ? flight : NULL;
}

/* Defines flights_visit(), which calls visit(index) for each slot in which `field` is set. */
#define FLIGHTS_VISITOR(field, visit)                                                              \
	__noinline int flights_visit_group(__u64 group)                                            \
	{                                                                                          \
		__u64 first = group % (FLIGHTS / FLIGHT_GROUP) * FLIGHT_GROUP;                     \
                                                                                                   \
		_Pragma("unroll") for (__u64 i = 0; i < FLIGHT_GROUP;                              \
				       i++) if (unlikely(READ_ONCE(flights[first + i].field)))     \
			visit(first + i);                                                          \
		return 0;                                                                          \
	}                                                                                          \
	static __always_inline void flights_visit(void)                                            \
	{                                                                                          \
		_Pragma("nounroll") for (__u64 group = 0; group < FLIGHTS / FLIGHT_GROUP; group++) \
			flights_visit_group(group);                                                \
	}

#endif
