/* SPDX-License-Identifier: MIT */

/* Code that takes longer than it need. */

#include "insight/findings/rules.h"

/* A job is numeric with this share of its time in floating-point loops. */
#define NUMERIC_SHARE_MIN 0.05

/* One function of the user's own is easier to mend than what is spread over libraries. */
#define INTERPRETER_SHARE_MIN 0.2
#define INTERPRETER_OWN_SHARE_MIN 0.04

#define COLLECTOR_SHARE_MIN 0.05

/* Without steps, the start-up counts too, which is mostly making objects. */
#define COLLECTOR_CPU_MIN_NS 5e9

#define SUBNORMAL_SHARE_MIN 0.02

#define SAMPLES_MIN 3

/* Optimised libraries install a libblas.so too, in a folder or under a name of their own. */
static bool is_reference_blas(const char *library)
{
	static const char *const optimised[] = { "openblas", "atlas", "blis",
		                                 "mkl",      "armpl", "flexiblas" };

	if (!library || (strncmp(basename(library), "libblas.so", 10) != 0 &&
	                 strncmp(basename(library), "librefblas", 10) != 0))
		return false;
	FOREACH(name, optimised, ELEMENTSOF(optimised))
		if (strstr(library, *name))
			return false;
	return true;
}

bool find_reference_blas(const struct study *study, struct finding *finding)
{
	const struct event_calls *calls = calls_of(study);
	const struct event_function *hottest = NULL;
	const struct event_call *most = NULL;

	FOREACH(weight, study->phases, study->n_phases) {
		const struct event_phase_profile *profile = weight->phase->profile;

		FOREACH(function, profile ? profile->functions : NULL,
		        profile ? profile->n_functions : 0) {
			if (is_reference_blas(function->library)) {
				finding->share += weight->share * function->share;
				hottest = hottest ?: function;
			}
		}
	}
	if (!hottest || !(finding->share >= SHARE_MIN))
		return false;

	FOREACH(call, calls ? calls->calls : NULL, calls ? calls->n_calls : 0)
		if (streq(call->function, hottest->name) && (!most || call->cpu_ns > most->cpu_ns))
			most = call;
	where_of_call(calls, most, &finding->where);
	SET(finding->title, "It uses the reference BLAS");
	SET(finding->evidence, "%s of the samples are in %.160s, above all in %.80s.",
	    format_percent(finding->share).text, hottest->library, hottest->name ?: "unnamed code");
	SET(finding->setting, "apt install libopenblas0-pthread");
	finding->advice =
		"On Debian and Ubuntu that takes the place of libblas.so.3. Elsewhere, link "
		"against OpenBLAS, BLIS or MKL.";
	return true;
}

bool find_scalar_multiply(const struct study *study, struct finding *finding)
{
	FOREACH(weight, study->phases, study->n_phases) {
		const struct event_phase_profile *profile = weight->phase->profile;

		if (!profile || !profile->multiply || profile->kind != PHASE_KIND_SCALAR ||
		    weight->share < SHARE_MIN ||
		    (profile->n_functions > 0 && is_reference_blas(profile->functions[0].library)))
			continue;

		finding->share = weight->share;
		where_of_call(calls_of(study), calls_of_phase(calls_of(study), weight->phase->id),
		              &finding->where);
		SET(finding->title, "A matrix multiply runs scalar");
		SET(finding->evidence,
		    "The inner loop of %.120s multiplies and accumulates one number at a time, in %s of the samples.",
		    weight->phase->label, format_percent(weight->share).text);
		SET(finding->setting,
		    "clang -O2 -mllvm -phased-reorder-sums $(pkg-config --cflags --libs phased-patterns)");
		finding->advice =
			"Built so, the loop becomes a call of an optimised BLAS, whose sums round differently. "
			"With another compiler, call dgemm yourself, or try -O3 -march=native -ffast-math.";
		return true;
	}
	return false;
}

/* Of the time of the steps, less by so many standard errors. */
static double share_of(const struct study *study, double ns, double errors)
{
	const struct event_calls *calls = calls_of(study);
	double all_ns = fmax((double)calls->cpu_ns, (double)calls->steps * mean_step(study)->ns);

	return (ns - errors * sqrt(ns * (1 - ns / all_ns) * (double)calls->sample_ns)) / all_ns;
}

bool find_interpreter(const struct study *study, struct finding *finding)
{
	const struct event_calls *calls = calls_of(study);
	double ns = 0;
	const struct event_call *call =
		calls_blame_for(calls, offsetof(struct event_call, interpreter_ns), &ns);

	if (!call || (double)calls->numeric_ns < NUMERIC_SHARE_MIN * (double)calls->cpu_ns ||
	    !(share_of(study, ns, 1) >= INTERPRETER_SHARE_MIN ||
	      (call->own &&
	       share_of(study, (double)call->interpreter_ns, 0) >= INTERPRETER_OWN_SHARE_MIN &&
	       call->interpreter_ns >= SAMPLES_MIN * calls->sample_ns)))
		return false;

	where_of_call(calls, call, &finding->where);
	finding->share = share_of(study, ns, 0);
	SET(finding->title, "Interpreted Python holds up a numeric job");
	SET(finding->evidence,
	    "The interpreter itself takes %s of a step, most of all in %.120s. Native arithmetic takes %s.",
	    format_percent(finding->share).text, culprit_of(&finding->where),
	    format_percent(share_of(study, (double)calls->numeric_ns, 0)).text);
	SET(finding->setting, "work on whole arrays, not on their elements");
	finding->advice =
		"Where that cannot be done, compile the function with Numba or Cython, or run "
		"it only every so many steps.";
	return true;
}

bool find_garbage_collection(const struct study *study, struct finding *finding)
{
	const struct event_calls *calls = calls_of(study);
	const struct event_status *status = study->process->status;
	bool python = status && status->python && status->python->samples > 0;
	struct where *where = &finding->where;

	if (calls && share_of(study, (double)calls->collector_ns, 1) >= COLLECTOR_SHARE_MIN) {
		where_of_call(
			calls,
			calls_blame_for(calls, offsetof(struct event_call, collector_ns), NULL),
			where);
		finding->share = share_of(study, (double)calls->collector_ns, 0);
		SET(finding->evidence, "The collector takes %s of CPU time in a mean step of %s.",
		    format_duration((double)calls->collector_ns / (double)calls->steps).text,
		    format_duration(mean_step(study)->ns).text);
	} else if (!study->loop && status && (double)status->cpu_ns >= COLLECTOR_CPU_MIN_NS &&
	           (double)status->collector_ns >= SHARE_MIN * (double)status->cpu_ns) {
		finding->share = fmin((double)status->collector_ns / (double)status->cpu_ns, 1);
		SET(finding->evidence, "The collector has taken %s of %s of CPU time.",
		    format_duration((double)status->collector_ns).text,
		    format_duration((double)status->cpu_ns).text);
	} else {
		return false;
	}

	SET(finding->title, "Garbage collection takes its time");
	SET(finding->setting, "%s",
	    python ? "gc.freeze(); gc.set_threshold(100000)"
	           : "java -Xmn2g, or node --max-semi-space-size=256");
	finding->advice =
		python ? "Call these once the long-lived data is loaded, so that collections "
			 "skip it and come less often. Or make fewer objects in a step."
		       : "A larger young generation makes collections rarer, and takes "
			 "more memory. Or reuse objects from step to step.";
	return true;
}

/* One CPU hardly minds, and the next takes fifty times as long. So a little such code is told. */
bool find_denormals(const struct study *study, struct finding *finding)
{
	const struct event_calls *calls = calls_of(study);
	const struct event_subnormals *found = calls ? calls->subnormals : NULL;
	double later_ns, factor, error;
	char effect[128] =
		"No slowdown from that has shown here, but on many Intel CPUs such arithmetic takes tens of times as long.";

	if (!found || found->call >= calls->n_calls || found->since >= calls->steps ||
	    found->seen < MAX(SAMPLES_MIN, found->samples / 3))
		return false;

	later_ns = (double)found->later_ns / (double)(calls->steps - found->since);
	factor = later_ns / ((double)found->earlier_ns / (double)found->since);
	error = exp(2 * sqrt(1.0 / (double)found->samples +
	                     (double)calls->sample_ns / (double)found->earlier_ns));
	if (later_ns < SUBNORMAL_SHARE_MIN * mean_step(study)->ns)
		return false;

	where_of_call(calls, &calls->calls[found->call], &finding->where);
	finding->share = share_of(study, (double)found->later_ns, 0);
	if (factor / error > 1)
		SET(effect, "It has taken %.1f times as long since.", factor);
	SET(finding->title, "It computes with subnormal numbers");
	SET(finding->evidence,
	    "From step %ju on, %ju of %ju samples in %.120s had a subnormal operand. %s",
	    (uintmax_t)found->since, (uintmax_t)found->seen, (uintmax_t)found->samples,
	    culprit_of(&finding->where), effect);
	SET(finding->setting, "_mm_setcsr(_mm_getcsr() | 0x8040)");
	finding->advice = "Called in each thread, that treats such numbers as zero. So do "
			  "torch.set_flush_denormal(True), and linking with -ffast-math.";
	return true;
}
