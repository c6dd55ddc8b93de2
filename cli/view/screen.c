/* SPDX-License-Identifier: MIT */
#include "view/screen.h"
#include "util/hash.h"
#include <curses.h>
#include <errno.h>

#define ESCAPE 27

int screen_init(struct top_screen *screen, bool expand)
{
	const char *no_color = getenv("NO_COLOR");

	*screen = (struct top_screen){ newterm(NULL, stdout, stdin), expand, MAP_OF(bool), 0, 0 };
	if (!screen->terminal)
		return -ENOTTY;

	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(50);
	curs_set(0);
	if (!(no_color && *no_color) && has_colors() && start_color() == OK) {
		use_default_colors();
		init_pair(BOARD_WARNING, COLOR_YELLOW, -1);
		init_pair(BOARD_ALARM, COLOR_RED, -1);
	}
	return 0;
}

void screen_done(struct top_screen *screen)
{
	if (screen->terminal) {
		endwin();
		delscreen(TAKE_PTR(screen->terminal));
	}
	map_done(&screen->toggled);
}

static uint64_t key_of(const struct run_job *job)
{
	return hash_bytes(job->id, strlen(job->id));
}

static bool is_open(const struct top_screen *screen, const struct run_job *job)
{
	return screen->expand != (map_find(&screen->toggled, key_of(job)) != NULL);
}

static attr_t attributes_of(enum board_style style)
{
	attr_t colour = COLOR_PAIRS > 0 ? COLOR_PAIR(style) : A_BOLD;

	return style == BOARD_ALARM     ? colour | A_BOLD
	       : style == BOARD_WARNING ? colour
	       : style == BOARD_DIM     ? A_DIM
	                                : A_NORMAL;
}

static void draw_line(int y, attr_t attributes, const char *text)
{
	attrset(attributes);
	mvaddstr(y, 0, phrase_pad(text, COLS).text);
}

/* Scrolls as little as will show the selected job, or failing that its first line. */
static void scroll_to(struct top_screen *screen, const struct board *board,
                      const struct run_job *job, size_t rows)
{
	size_t first = board->n_lines, end = 0;

	for (size_t i = 0; i < board->n_lines; i++) {
		if (board->lines[i].job == job) {
			first = MIN(first, i);
			end = i + 1;
		}
	}
	screen->first_line = MIN(screen->first_line, less_by(board->n_lines, rows));
	screen->first_line = MIN(MAX(screen->first_line, less_by(end, rows)), first);
}

int screen_draw(struct top_screen *screen, const struct run *run)
{
	CLEANUP(board_done) struct board board = { .bars = true };
	size_t rows = MAX(LINES - 2, 0);
	const struct run_job *selected;

	FOREACH(job, run->jobs, run->n_jobs)
		board_add_job(&board, run, *job, is_open(screen, *job), COLS);
	if (board.failed)
		return -ENOMEM;

	screen->selected = MIN(screen->selected, less_by(run->n_jobs, 1));
	selected = run->n_jobs > 0 ? run->jobs[screen->selected] : NULL;
	scroll_to(screen, &board, selected, rows);

	erase();
	draw_line(0, A_BOLD, board_heading(COLS).text);
	for (size_t y = 0; y < rows && screen->first_line + y < board.n_lines; y++) {
		const struct board_line *line = &board.lines[screen->first_line + y];

		draw_line((int)y + 1,
		          line->is_row && line->job == selected ? A_REVERSE
		                                                : attributes_of(line->style),
		          line->phrase.text);
	}
	if (run->n_jobs == 0)
		draw_line(2, A_NORMAL, " No jobs yet. 'phasectl attach PID' follows one.");
	draw_line(LINES - 1, A_DIM,
	          phrase_format(" %zu job%s   up, down: select   enter: ranks and phases   q: quit",
	                        run->n_jobs, plural(run->n_jobs))
	                  .text);
	refresh();
	return 0;
}

static void set_open(struct top_screen *screen, const struct run_job *job, bool open)
{
	if (open == screen->expand)
		map_remove(&screen->toggled, key_of(job));
	else
		map_ensure(&screen->toggled, key_of(job));
}

bool screen_read_keys(struct top_screen *screen, const struct run *run)
{
	for (int key; (key = getch()) != ERR;) {
		const struct run_job *job =
			screen->selected < run->n_jobs ? run->jobs[screen->selected] : NULL;

		if (key == 'q' || key == 'Q' || key == ESCAPE)
			return false;
		if (key == KEY_UP || key == 'k')
			screen->selected = less_by(screen->selected, 1);
		else if ((key == KEY_DOWN || key == 'j') && screen->selected + 1 < run->n_jobs)
			screen->selected++;
		else if (job && (key == '\n' || key == KEY_ENTER || key == ' '))
			set_open(screen, job, !is_open(screen, job));
		else if (job && (key == KEY_RIGHT || key == KEY_LEFT))
			set_open(screen, job, key == KEY_RIGHT);
	}
	return true;
}
