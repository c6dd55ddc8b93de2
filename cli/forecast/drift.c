/* SPDX-License-Identifier: MIT */
#include "forecast/drift.h"
#include "stats/stats.h"
#include "view/past.h"
#include <math.h>

#define JOBS_MIN 5
#define JOBS_MAX 20

/* By the median, so that a few programs which change their own pace do not speak for the machine.
 */
#define DEVIATIONS_PER_MEDIAN 1.4826

double drift_of_host(const struct cli *cli, const struct run_job *job)
{
	struct error absence;
	json_auto_t *list = past_list(cli, &absence);
	double strays[JOBS_MAX];
	size_t n = 0;

	for (size_t i = json_array_size(list); i-- > 0 && n < JOBS_MAX;) {
		json_t *past = json_array_get(list, i);

		if (streq(past_text(past, "host"), job->start->host) &&
		    !streq(past_text(past, "job_id"), job->id) &&
		    isfinite(past_number(past, "strayed")))
			strays[n++] = fabs(past_number(past, "strayed"));
	}
	return n < JOBS_MIN ? 0 : DEVIATIONS_PER_MEDIAN * stats_median(strays, n);
}
