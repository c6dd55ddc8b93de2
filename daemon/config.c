/* SPDX-License-Identifier: MIT */
#include "config.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/format.h"
#include "util/parse.h"
#include "util/text.h"
#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <pwd.h>

#define FILE_SIZE_MAX MIB
#define DAY_NS (86400 * NS_PER_S)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

const struct config config_defaults = {
	.budget = JOB_BUDGET_DEFAULT,
	.max_budget = JOB_BUDGET_MAX,
	.markers = true,
	.bpf = true,
	.apply = true,
	.max_jobs = 256,
	.max_connections = 512,
	.max_queued = 64 * MIB,
	.worker_memory = GIB,
	.worker_locked_memory = 64 * MIB,
	.worker_timeout = 15 * NS_PER_S,
	.history = true,
	.history_size = GIB,
	.history_age = 90 * DAY_NS,
};

enum value_type {
	VALUE_SWITCH,  /* bool */
	VALUE_LIST,    /* char[] */
	VALUE_USERS,   /* struct config_users */
	VALUE_PERCENT, /* double */
	VALUE_COUNT,   /* from here on uint64_t */
	VALUE_SIZE,
	VALUE_TIME,
};

#define AT(member) #member, offsetof(struct config, member)

static const struct setting {
	const char *key;
	size_t offset;
	const char *expected;
	enum value_type type;
	double min;
	double max;
} settings[] = {
	{ AT(budget), "a percentage from 0.01% to 50%", VALUE_PERCENT, JOB_BUDGET_MIN,
	  JOB_BUDGET_MAX },
	{ AT(max_budget), "a percentage from 0.01% to 50%", VALUE_PERCENT, JOB_BUDGET_MIN,
	  JOB_BUDGET_MAX },
	{ AT(markers), "yes or no", VALUE_SWITCH, 0, 0 },
	{ AT(bpf), "yes or no", VALUE_SWITCH, 0, 0 },
	{ AT(apply), "yes or no", VALUE_SWITCH, 0, 0 },
	{ AT(max_jobs), "a whole number from 1 to 4096", VALUE_COUNT, 1, 4096 },
	{ AT(max_connections), "a whole number from 1 to 65536", VALUE_COUNT, 1, 65536 },
	{ AT(max_queued), "a size from 1M to 64G", VALUE_SIZE, MIB, 64 * GIB },
	{ AT(worker_memory), "a size from 64M to 64G", VALUE_SIZE, 64 * MIB, 64 * GIB },
	{ AT(worker_locked_memory), "a size from 1M to 64G", VALUE_SIZE, MIB, 64 * GIB },
	{ AT(worker_timeout), "a time from 3 s to 80 s", VALUE_TIME, 3e9, 80e9 },
	{ AT(history), "yes or no", VALUE_SWITCH, 0, 0 },
	{ AT(history_size), "a size from 64K to 1024G", VALUE_SIZE, 64 * KIB, 1024 * GIB },
	{ AT(history_age), "a time from 1 min to 3650 days", VALUE_TIME, 60e9, 3650 * DAY_NS },
	{ AT(attach_cgroup), "a list of cgroups", VALUE_LIST, 0, 0 },
	{ AT(attach_unit), "a list of units", VALUE_LIST, 0, 0 },
	{ AT(attach_user), "a list of users that exist, or of uids", VALUE_USERS, 0, 0 },
};

struct parser {
	FILE *file;
	size_t bytes_read;
	int line;
	int set_on_line[ELEMENTSOF(settings)];
	struct config config;
	struct error problem; /* on `line`; the first one ends the reading */
};

static bool parse_switch(const char *text, bool *ret)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ELEMENTSOF(words); i++)
		if (strcasecmp(text, words[i]) == 0) {
			*ret = i % 2;
			return true;
		}
	return false;
}

/* "64M", "64 MB" and "64MiB" are all powers of two. */
static int parse_size(const char *text, double *ret)
{
	static const char prefixes[] = "KMG";
	const char *unit = text + strspn(text, "0123456789. \t");
	CLEANUP(freep) char *number = strndup(text, unit - text);
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	if (!number || parse_real(number, ret) < 0)
		return -EINVAL;
	if (prefix) {
		*ret *= KIB << (10 * (prefix - prefixes));
		unit += unit[1] == 'i' ? 2 : 1;
	}
	return !*unit || strcasecmp(unit, "B") == 0 ? 0 : -EINVAL;
}

static bool parse_users(const char *text, struct config_users *users)
{
	char copy[CONFIG_LIST_SIZE], *rest;

	text_copy(copy, sizeof(copy), text);
	for (char *word = strtok_r(copy, CONFIG_SEPARATORS, &rest); word;
	     word = strtok_r(NULL, CONFIG_SEPARATORS, &rest)) {
		const struct passwd *user = getpwnam(word);
		uint64_t uid = user ? user->pw_uid : 0;

		if (!user && (parse_count(word, &uid) < 0 || uid >= UINT32_MAX))
			return false;
		users->uids[users->n++] = (uid_t)uid;
	}
	return true;
}

static bool parse_value(const struct setting *setting, const char *text, void *member)
{
	uint64_t count = 0;
	double value;
	int r;

	switch (setting->type) {
	case VALUE_SWITCH:
		return parse_switch(text, member);
	case VALUE_LIST:
		text_copy(member, CONFIG_LIST_SIZE, text);
		return true;
	case VALUE_USERS:
		return parse_users(text, member);
	case VALUE_PERCENT:
		r = parse_percent(text, &value);
		break;
	case VALUE_COUNT:
		r = parse_count(text, &count);
		value = (double)count;
		break;
	case VALUE_SIZE:
		r = parse_size(text, &value);
		break;
	default:
		r = parse_duration(text, &value);
	}
	if (r < 0 || value < setting->min || value > setting->max)
		return false;

	if (setting->type == VALUE_PERCENT)
		*(double *)member = value;
	else
		*(uint64_t *)member = (uint64_t)value;
	return true;
}

static int parser_set(struct parser *parser, const char *section, const char *key, const char *text)
{
	struct error *problem = &parser->problem;
	size_t i = 0, n = strlen(text);
	char value[INI_MAX_LINE];

	while (i < ELEMENTSOF(settings) && strcasecmp(key, settings[i].key) != 0)
		i++;
	if (i == ELEMENTSOF(settings))
		return error_set(problem, -EINVAL,
		                 "unknown key '%s'; 'man phased.conf' lists the keys", key);
	if (*section && strcasecmp(section, "phased") != 0)
		return error_set(problem, -EINVAL, "%s stands under [%s]; remove that heading", key,
		                 section);
	if (parser->set_on_line[i])
		return error_set(problem, -EINVAL,
		                 "%s was already set on line %d; keep one of them", key,
		                 parser->set_on_line[i]);
	parser->set_on_line[i] = parser->line;

	if (n >= 2 && strchr("\"'", *text) && text[n - 1] == *text) {
		text++;
		n -= 2;
	}
	snprintf(value, sizeof(value), "%.*s", (int)n, text);
	if (!parse_value(&settings[i], value, (char *)&parser->config + settings[i].offset))
		return error_set(problem, -EINVAL, "%s must be %s, not '%s'", key,
		                 settings[i].expected, value);
	return 0;
}

static int on_setting(void *parser, const char *section, const char *key, const char *value)
{
	return parser_set(parser, section, key, value) >= 0;
}

/* Any of the three line ends reads as '\n'. */
static int parser_getc(struct parser *parser)
{
	int c = getc(parser->file);

	parser->bytes_read++;
	if (c != '\r')
		return c;
	c = getc(parser->file);
	if (c != '\n')
		ungetc(c, parser->file);
	return '\n';
}

/* inih would take an indented line for the last one's continuation. */
static void tidy_line(char *line)
{
	char *start = line;

	for (char *space; (space = strstr(line, NO_BREAK_SPACE));)
		memset(space, ' ', strlen(NO_BREAK_SPACE));
	if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		start += strlen(BYTE_ORDER_MARK);
	while (isspace((unsigned char)*start))
		start++;
	memmove(line, start, strlen(start) + 1);
}

/* Gives inih one line without its comment, which may be of any length. */
static char *read_line(char *line, int size, void *context)
{
	struct parser *parser = context;
	bool comment = false;
	int c, n = 0;

	if (*parser->problem.message || feof(parser->file) || ferror(parser->file))
		return NULL;

	parser->line++;
	do {
		c = parser_getc(parser);
		comment = comment || c == '#' || c == ';';
		if (c == '\0')
			error_format(&parser->problem, 0,
			             "this is not text; save the file as UTF-8");
		else if (parser->bytes_read > FILE_SIZE_MAX)
			error_format(&parser->problem, 0, "the file is larger than 1 MiB");
		else if (n == size - 2)
			error_format(&parser->problem, 0, "the line is longer than %d bytes",
			             n - 1);
		else if (!comment && c != EOF && c != '\n')
			line[n++] = (char)c;
		if (*parser->problem.message)
			return NULL;
	} while (c != EOF && c != '\n');

	line[n] = '\0';
	tidy_line(line);
	return line;
}

int config_parse(FILE *file, const char *name, struct config *ret, struct error *error)
{
	struct parser parser = { .file = file, .config = config_defaults };
	int bad_line = ini_parse_stream(read_line, &parser, on_setting, &parser);

	if (ferror(file))
		return error_set(error, -errno, "cannot read %s: %m", name);
	if (*parser.problem.message && (bad_line == 0 || bad_line == parser.line))
		return error_set(error, -EINVAL, "%s:%d: %s", name, parser.line,
		                 parser.problem.message);
	if (bad_line != 0)
		return error_set(error, -EINVAL, "%s:%d: expected 'key = value'", name, bad_line);

	/* Lowering only the ceiling lowers the default with it. */
	if (parser.config.budget > parser.config.max_budget && parser.set_on_line[0])
		return error_set(error, -EINVAL, "%s:%d: budget is above max_budget; lower it",
		                 name, parser.set_on_line[0]);
	parser.config.budget = MIN(parser.config.budget, parser.config.max_budget);
	*ret = parser.config;
	return 0;
}

int config_load(const char *path, struct config *ret, struct error *error)
{
	const char *name = path ? path : PHASED_CONFIG;
	CLEANUP(fclosep) FILE *file = fopen(name, "re");

	if (file)
		return config_parse(file, name, ret, error);
	if (path || errno != ENOENT)
		return error_set(error, -errno, "cannot read %s: %m", name);
	*ret = config_defaults;
	return 0;
}

int config_apply(const struct config *config, struct job_options *options, struct error *error)
{
	if (options->budget > config->max_budget * (1 + 1e-9))
		return error_set(error, -EDQUOT,
		                 "the budget may be at most %s here (max_budget in phased.conf)",
		                 format_percent(config->max_budget).text);
	if (!config->apply && job_options_act(options))
		return error_set(error, -EPERM, "phased.conf turns --apply off here; leave it out");
	if (!config->markers && *options->marker)
		return error_set(error, -EPERM,
		                 "phased.conf turns markers off here; leave out --marker");

	if (options->budget == 0)
		options->budget = config->budget;
	options->budget = MAX(options->budget, JOB_BUDGET_MIN);
	options->no_markers |= !config->markers;
	options->no_bpf |= !config->bpf;
	return 0;
}
