/* SPDX-License-Identifier: MIT */

/*
 * The bindings for Fortran and Python, and any wrapper library, all end in the C function PMPI_X,
 * of which MPI_X is an alias. Only handles differ between libraries. Those of Open MPI point to
 * structures, and those of MPICH and its descendants (Intel MPI, MVAPICH, Cray MPICH) are numbers.
 */

#include "target/mpi.h"

#define NONE (-1)

/* Since MPI 4, a function has a second form whose counts are of 64 bits. */
#define FORMS 2

/* With the names that Cray, IBM and Python's wheels give it, but not those of its bindings. */
#define LIBRARY "libmpi?(ch|_cray|_gnu*|_intel|_nvidia|_amd|_aocc|_ibm|-*).so*"

#define OPEN_IN_PLACE 1
#define MPICH_IN_PLACE UINT64_MAX
#define MPICH_WORLD 0x44000000
#define MPICH_BUILT_IN 0x4c /* the top byte of a datatype whose second byte is its size */

/* How Open MPI's datatypes begin, from version 1.4 to 5, unless it was built for debugging. */
struct open_datatype {
	uint64_t class;
	int32_t references;
	uint32_t rest[3];
	uint64_t size;
};

/* The numbers of its arguments. The buffer comes before the count, and the datatype after it. */
struct mpi_signature {
	const char *names[FORMS];
	enum message_pattern pattern;
	int count;
	int count_in_place; /* that which holds if the buffer is MPI_IN_PLACE */
	int peer;
	int communicator;
};

/* Tests and probes are left out: a program may spin on them. */
#define ROW(name, pattern, ...)                                                             \
	{                                                                                   \
		{ "MPI_" #name, "MPI_" #name "_c" }, MESSAGE_PATTERN_##pattern, __VA_ARGS__ \
	}
#define PAIR(name, pattern, communicator) ROW(name, pattern, 1, NONE, 3, communicator)
#define GROUP(name, pattern, count) ROW(name, pattern, count, NONE, NONE, NONE)
#define ROOTED(name, count, in_place) ROW(name, GATHER, count, in_place, NONE, NONE)
static const struct mpi_signature signatures[] = {
	PAIR(Isend, SEND, 5),
	PAIR(Send, SEND, 5),
	PAIR(Sendrecv, SEND, 10),
	GROUP(Allreduce, ALLREDUCE, 2),
	PAIR(Irecv, RECEIVE, 5),
	PAIR(Recv, RECEIVE, 5),
	GROUP(Waitall, WAIT, NONE),
	GROUP(Wait, WAIT, NONE),
	GROUP(Bcast, BROADCAST, 1),
	GROUP(Alltoall, ALLTOALL, 4),
	GROUP(Alltoallv, ALLTOALL, NONE),
	GROUP(Barrier, BARRIER, NONE),
	GROUP(Reduce, REDUCE, 2),
	GROUP(Waitany, WAIT, NONE),
	GROUP(Allgather, ALLTOALL, 4),
	GROUP(Allgatherv, ALLTOALL, 1),
	ROOTED(Gather, 1, 4),
	ROOTED(Gatherv, 1, NONE),
	ROOTED(Scatter, 4, 1),
	ROOTED(Scatterv, 5, NONE),
	GROUP(Scan, REDUCE, 2),
	GROUP(Exscan, REDUCE, 2),
	GROUP(Reduce_scatter, ALLREDUCE, NONE),
	GROUP(Reduce_scatter_block, ALLTOALL, 2),
	GROUP(Alltoallw, ALLTOALL, NONE),
	PAIR(Sendrecv_replace, SEND, 7),
	PAIR(Ssend, SEND, 5),
	PAIR(Issend, SEND, 5),
	PAIR(Bsend, SEND, 5),
	PAIR(Ibsend, SEND, 5),
	PAIR(Rsend, SEND, 5),
	PAIR(Irsend, SEND, 5),
	PAIR(Isendrecv, SEND, 10),
	PAIR(Isendrecv_replace, SEND, 7),
	GROUP(Mrecv, RECEIVE, 1),
	GROUP(Imrecv, RECEIVE, 1),
	GROUP(Waitsome, WAIT, NONE),
	GROUP(Iallreduce, ALLREDUCE, 2),
	GROUP(Ireduce, REDUCE, 2),
	GROUP(Ibcast, BROADCAST, 1),
	GROUP(Ibarrier, BARRIER, NONE),
	GROUP(Ialltoall, ALLTOALL, 4),
	GROUP(Ialltoallv, ALLTOALL, NONE),
	GROUP(Ialltoallw, ALLTOALL, NONE),
	GROUP(Iallgather, ALLTOALL, 4),
	GROUP(Iallgatherv, ALLTOALL, 1),
	ROOTED(Igather, 1, 4),
	ROOTED(Igatherv, 1, NONE),
	ROOTED(Iscatter, 4, 1),
	ROOTED(Iscatterv, 5, NONE),
	GROUP(Iscan, REDUCE, 2),
	GROUP(Iexscan, REDUCE, 2),
	GROUP(Ireduce_scatter, ALLREDUCE, NONE),
	GROUP(Ireduce_scatter_block, ALLTOALL, 2),
	GROUP(Start, OTHER, NONE),
	GROUP(Startall, OTHER, NONE),
	GROUP(Neighbor_allgather, OTHER, NONE),
	GROUP(Neighbor_allgatherv, OTHER, NONE),
	GROUP(Neighbor_alltoall, OTHER, NONE),
	GROUP(Neighbor_alltoallv, OTHER, NONE),
	GROUP(Neighbor_alltoallw, OTHER, NONE),
	GROUP(Ineighbor_allgather, OTHER, NONE),
	GROUP(Ineighbor_allgatherv, OTHER, NONE),
	GROUP(Ineighbor_alltoall, OTHER, NONE),
	GROUP(Ineighbor_alltoallv, OTHER, NONE),
	GROUP(Ineighbor_alltoallw, OTHER, NONE),
	GROUP(Put, OTHER, 1),
	GROUP(Get, OTHER, 1),
	GROUP(Accumulate, OTHER, 1),
	GROUP(Get_accumulate, OTHER, 4),
	GROUP(Rput, OTHER, 1),
	GROUP(Rget, OTHER, 1),
	GROUP(Raccumulate, OTHER, 1),
	GROUP(Rget_accumulate, OTHER, 4),
	GROUP(Fetch_and_op, OTHER, NONE),
	GROUP(Compare_and_swap, OTHER, NONE),
	GROUP(Win_fence, BARRIER, NONE),
};

#define FUNCTIONS (FORMS * ELEMENTSOF(signatures))
_Static_assert(FUNCTIONS <= MPI_FUNCTIONS_MAX, "they would not fit");

struct search {
	uint64_t addresses[FUNCTIONS];
	bool imported[FUNCTIONS];
};

static const char *name_of(size_t function)
{
	return signatures[function / FORMS].names[function % FORMS];
}

/* Fortran has mpi_send_ and mpi_send_f08ts_ for MPI_Send. */
static void note_import(void *context, const char *name, uint64_t address)
{
	struct search *search = context;

	for (size_t i = 0; i < FUNCTIONS; i++) {
		const char *own = name_of(i) + strlen("MPI_");
		size_t n = strlen(own);

		search->imported[i] |=
			strncasecmp(name, own, n) == 0 &&
			(!name[n + strspn(name + n, "_")] || strncasecmp(name + n, "_f08", 4) == 0);
	}
}

static void note_export(void *context, const char *name, uint64_t address)
{
	struct search *search = context;

	for (size_t i = 0; i < FUNCTIONS; i++)
		if (streq(name, name_of(i) + strlen("MPI_")))
			search->addresses[i] = address;
}

/* A program that names such a variable may hold the copy of it that is used. */
static uint64_t find_variable(struct space *space, const struct module *library, const char *name)
{
	uint64_t address;

	FOREACH(entry, space->modules, space->n_modules) {
		struct module *module = *entry;

		if (module->runtime == RUNTIME_NONE && module->binary &&
		    binary_look(module->binary) &&
		    (address = symbols_defined(module->binary, name, STT_OBJECT, 256)))
			return address + module->bias;
	}
	address = symbols_defined(library->binary, name, STT_OBJECT, 256);
	return address ? address + library->bias : 0;
}

/* One that has been freed since is refused, as far as that shows. */
static bool read_open_size(struct space *space, uint64_t datatype, uint64_t *ret)
{
	struct open_datatype read;

	if (space_read(space, datatype, &read, sizeof(read)) != sizeof(read) ||
	    read.references <= 0 || read.rest[0] != 0 || read.size > UINT32_MAX)
		return false;
	*ret = read.size;
	return true;
}

static struct mpi_call identify(struct space *space, const struct module *library)
{
	uint64_t real = symbols_defined(library->binary, "ompi_mpi_double", STT_OBJECT, 256), size;

	if (real && read_open_size(space, real + library->bias, &size) && size == sizeof(double))
		return (struct mpi_call){
			.kind = MPI_KIND_OPEN,
			.world = find_variable(space, library, "ompi_mpi_comm_world"),
		};
	if (symbols_defined(library->binary, "MPIR_Dup_fn", STT_FUNC, 0))
		return (struct mpi_call){ .kind = MPI_KIND_MPICH, .world = MPICH_WORLD };
	return (struct mpi_call){ .kind = MPI_KIND_OTHER };
}

bool mpi_find(struct space *space, struct mpi_library *ret,
              struct mpi_call ret_calls[static MPI_FUNCTIONS_MAX])
{
	struct search search = { 0 };
	const struct module *library = space_module_named(space, LIBRARY);
	struct mpi_call call;

	if (!library)
		return false;

	symbols_visit(library->binary, "PMPI_", false, note_export, &search);
	call = identify(space, library);
	FOREACH(module, space->modules, space->n_modules)
		if ((*module)->runtime == RUNTIME_NONE && (*module)->binary &&
		    binary_look((*module)->binary))
			symbols_visit((*module)->binary, "MPI_", true, note_import, &search);

	*ret = (struct mpi_library){ .kind = call.kind };
	for (size_t i = 0; i < FUNCTIONS; i++) {
		if (!search.addresses[i])
			continue;
		call.signature = &signatures[i / FORMS];
		call.wide = i % FORMS;
		ret_calls[ret->n_functions] = call;
		ret->functions[ret->n_functions++] = (struct mpi_function){
			.name = name_of(i),
			.address = search.addresses[i] + library->bias,
			.pattern = call.signature->pattern,
			.imported = search.imported[i],
		};
	}
	return ret->n_functions > 0;
}

static uint64_t argument(const struct record_mark *hit, size_t number)
{
	static const uint8_t registers[] = FRAME_ARGUMENTS;
	size_t offset = FRAME_CALL_SIZE + (number - ELEMENTSOF(registers)) * sizeof(uint64_t);
	uint64_t value = 0;

	if (number < ELEMENTSOF(registers))
		return hit->registers[registers[number]];
	if (offset + sizeof(value) <= hit->stack_size)
		memcpy(&value, hit->stack + offset, sizeof(value));
	return value;
}

static bool read_size(struct space *space, enum mpi_kind kind, uint64_t datatype, uint64_t *ret)
{
	if (kind == MPI_KIND_OPEN)
		return read_open_size(space, datatype, ret);

	*ret = (uint8_t)(datatype >> 8);
	return kind == MPI_KIND_MPICH && (uint8_t)(datatype >> 24) == MPICH_BUILT_IN;
}

static bool read_bytes(struct space *space, const struct mpi_call *call,
                       const struct record_mark *hit, uint64_t *ret)
{
	uint64_t in_place = call->kind == MPI_KIND_OPEN ? OPEN_IN_PLACE : MPICH_IN_PLACE, size = 0;
	int number = call->signature->count;
	int64_t count;

	if (number > 0 && argument(hit, number - 1) == in_place)
		number = call->signature->count_in_place;
	if (number < 0)
		return false;

	count = call->wide ? (int64_t)argument(hit, number) : (int32_t)argument(hit, number);
	if (count < 0 ||
	    (count > 0 && !read_size(space, call->kind, argument(hit, number + 1), &size)))
		return false;
	*ret = count * size;
	return true;
}

struct gauge_reading mpi_read(struct space *space, const struct mpi_call *call,
                              const struct record_mark *hit)
{
	const struct mpi_signature *signature = call->signature;
	struct gauge_reading reading = { 0 };
	uint64_t communicator;
	int32_t peer;

	reading.known = signature->pattern == MESSAGE_PATTERN_WAIT ||
	                signature->pattern == MESSAGE_PATTERN_BARRIER ||
	                read_bytes(space, call, hit, &reading.amount);
	if (signature->peer == NONE || call->kind == MPI_KIND_OTHER)
		return reading;

	/* Nothing goes to MPI_PROC_NULL. The other negative rank is MPI_ANY_SOURCE. */
	peer = (int32_t)argument(hit, signature->peer);
	if (peer == (call->kind == MPI_KIND_OPEN ? -2 : -1))
		return (struct gauge_reading){ .known = true };

	communicator = argument(hit, signature->communicator);
	reading.to_peer = peer >= 0;
	reading.peer = MAX(peer, 0);
	reading.in_world = call->world ==
	                   (call->kind == MPI_KIND_OPEN ? communicator : (uint32_t)communicator);
	return reading;
}
