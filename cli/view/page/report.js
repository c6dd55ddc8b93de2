/* The page, from the top down. */

const splitBar = row => bar([["var(--work)", row.work_share], ["var(--wait)", row.wait_share], ["var(--runqueue)", row.runqueue_share]]);
const tile = (title, value, note) => element("div", { class: "tile" }, soft(title), value, soft(note));
const place = row => [row.file?.replace(/.*\//, ""), row.line].filter(Boolean).join(":");
const big = text => element("b", {}, text);

const frameText = frame => `${frame.function ?? "?"}${frame.line ? ` at ${place(frame)}` : ""}`;
const frames = where => element("ol", { class: "frames" }, where.map(frame => element("li", frame.own ? {} : { class: "soft" }, frameText(frame))));

function heading(program, job) {
	const facts = [
		program.ended,
		program.ranks.length ? `${program.ranks.length} ranks` : `pid ${program.pid}`,
		`${duration(job.duration_ns)}${job.host ? ` on ${job.host}` : ""}`,
		job.realtime_ns && new Date(job.realtime_ns / 1e6).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
		job.cpu,
		...Object.entries(job.params).map(([name, value]) => `${name}=${value}`),
	];
	return element("header", {}, element("h1", {}, program.command.slice(0, 300) || "unknown command"),
		element("p", { class: "soft" }, facts.filter(Boolean).join(" · ")));
}

function tiles(program) {
	if (program.loop === null)
		return section("No loop was found", program.reason ?? "");

	const trend = program.trend === null ? "too few for a trend" : program.trend === 0 ? "no trend" :
		`${percent(Math.abs(program.trend))} ${program.trend > 0 ? "slower" : "faster"} by the end`;
	return element("div", { class: "tiles" },
		tile("Typical step", big(duration(program.median_ns)), `90% within ${duration(program.p5_ns)} to ${duration(program.p95_ns)}`),
		tile(program.exact_share > 0.9 ? "Steps, timed exactly" : "Steps, estimated", big(count(program.iterations)), trend),
		tile("Slow steps", big(count(program.slow_steps)), `over ${duration(program.slow_above_ns)}; ${count(program.routine_steps)} are routine`),
		program.work_share !== null && tile("Where the time goes", splitBar(program),
			`${percent(program.work_share)} work, ${percent(program.wait_share)} waiting, ${percent(program.runqueue_share)} no core`));
}

function findingsSection({ findings }) {
	const cost = ({ share, of_memory: ofMemory }) => ofMemory ? `${percent(share)} of its memory` : `up to ${percent(share)} of the time`;
	return section("Findings", findings.length ? "" : "none", findings.map(finding => element("div", { class: "finding" },
		element("h3", {}, finding.title, soft(` · ${cost(finding)}, ${finding.measured ? "measured" : "from samples"}`)),
		element("p", {}, finding.evidence), frames(finding.where),
		element("p", {}, "Try ", element("code", {}, finding.setting), " ", soft(finding.advice)))));
}

function stacksSection(stacks) {
	return stacks.length > 0 && section("Stacks", "as it hung; the odd one out comes first", stacks.map((stack, i) =>
		element("details", i < 2 ? { open: "" } : {}, element("summary", {}, `${stack.name}: ${stack.text}`),
			frames(stack.where), stack.reason && soft(stack.reason))));
}

function patternsSection({ patterns }) {
	return patterns?.length > 0 && section("Why steps were slow", "each counts under its largest cause", table(patterns, [
		["Cause", row => key(`var(${causeColour(row.routine ? "routine" : row.cause)})`, element("span", {}, row.text, row.routine && soft(` · routine, about every ${Math.round(row.every)}`)))],
		["#Steps", row => count(row.led_steps)],
		["#Also in", row => row.steps > row.led_steps ? count(row.steps - row.led_steps) : ""],
		["#Each", row => `+${duration(row.extra_ns)}`],
		["#In all", row => duration(row.total_ns)],
	]));
}

function phasesSection({ phases }, colourOf) {
	const functions = row => row.functions.map(f => `${percent(f.share)} ${f.name ?? "unnamed"} (${f.library ?? "no library"})`).join("\n");
	return phases.length > 0 && section("Phases", "estimated from samples", table(phases, [
		["Code", row => fill(key(colourOf(row.label), code(row.label.slice(0, 200))), { title: functions(row) }, [])],
		["Kind", row => row.kind ?? "–"],
		["#A step", row => duration(row.iteration_ns)],
		["#Share", row => percent(row.share)],
		["", row => fill(bar([[colourOf(row.label), row.share]]), { style: "min-width: 48px" }, [])],
	]));
}

function treeSection({ tree }) {
	return tree.length > 1 && section("A step by its calls", "shares of its CPU time, from samples", table(tree, [
		["Call", row => fill(code(row.label.slice(0, 200)), { style: `margin-left: ${Math.min(row.depth, 12) * 1.2}em` }, [])],
		["Where", place],
		["#Share", row => percent(row.share)],
		["", row => fill(bar([["var(--work)", row.share]]), { style: "min-width: 48px" }, [])],
	]));
}

function pythonSection({ python }) {
	return python?.functions.length > 0 && section("Python", `${percent(python.share)} of the CPU time with the native code that it calls, in ${count(python.samples)} samples`, table(python.functions, [
		["Function", row => code((row.function ?? "").slice(0, 200))],
		["Where", row => element("span", { title: row.file ?? "" }, place(row))],
		["#Share", row => percent(row.share)],
	]));
}

/* Without a folder, and without the size, which has a column of its own. */
const shortName = name => name.replace(/^\/\S*\/|^[\d.]+ [KMGT]?i?B (of )?/, "");

function regionsSection({ regions, hit_rate: hitRate }) {
	const total = bytes(regions.reduce((sum, region) => sum + region.bytes, 0));
	const held = hitRate === null ? "" : `; predictions held ${percent(hitRate)} of the addresses`;
	return regions.length > 0 && section("Regions", `${total} a step${held}`, table([...regions].sort((a, b) => b.share - a.share), [
		["What", row => element("code", { title: `${row.start} to ${row.end}` }, row.name ? shortName(row.name) : row.start)],
		["#Size", row => bytes(row.bytes)],
		["#Share", row => percent(row.share)],
		["Use", row => [row.access, row.pattern, row.motion !== "fixed" && row.motion].filter(Boolean).join(", ")],
	]));
}

function sparkline(values, top) {
	const points = values.map((ns, i) => `${200 * i / Math.max(values.length - 1, 1)},${23 - 22 * ns / top}`);
	return shape("svg", { width: 200, height: 24 },
		shape("polyline", { points: points.join(" "), fill: "none", stroke: "var(--work)" }));
}

function membersSection(title, members, conclusion, means) {
	const rows = members.map((row, i) => ({ ...row, means: means?.[i] ?? [] })).sort((a, b) => b.lagging - a.lagging);
	const top = (means ?? []).flat().reduce((a, b) => Math.max(a, b), 1);
	const ofRanks = [
		["Host", row => row.host ?? "–"],
		["#Steps", row => count(row.iterations)],
		["#Mean", row => duration(row.mean_ns)],
		["Step time", row => sparkline(row.means, top)],
	];
	return members.length > 0 && section(title, "the one that lags is the one that waits least", element("p", { class: "conclusion" }, conclusion), table(rows, [
		["", row => row.lagging ? element("b", { class: "warning" }, `${row.name} lags`) : row.name],
		...(means ? ofRanks : []),
		["#Work", row => percent(row.work_share)],
		["#Waiting", row => percent(row.wait_share)],
		["#No core", row => percent(row.runqueue_share)],
		["", splitBar],
	]));
}

function alertsSection({ alerts }) {
	const list = rows => table(rows, [["#At", row => duration(row.elapsed_ns)], ["What", row => row.text]]);
	const grave = alerts.filter(alert => alert.matters), passing = alerts.filter(alert => !alert.matters);
	return alerts.length > 0 && section("Alerts", grave.length ? "" : "none to act on", grave.length > 0 && list(grave),
		passing.length > 0 && element("details", {}, element("summary", {}, `${count(passing.length)} that passed, or were small`), list(passing)));
}

function qualitySection({ quality }) {
	return section("Data quality", "how sure these figures are", element("dl", {}, quality.flatMap(note =>
		[element("dt", {}, note.topic), element("dd", note.warning ? { class: "warning" } : {}, note.text)])));
}

function article(program, series, job, stacks) {
	const colourOf = phaseColours(program.phases);
	const pair = (...sections) => element("div", { class: "pair" }, sections);

	return element("article", {}, heading(program, job), tiles(program),
		program.findings.length > 0 && findingsSection(program),
		stacksSection(stacks), memorySection(series), flameSection(series),
		timelineSection(program, series, colourOf),
		treeSection(program),
		pair(patternsSection(program), phasesSection(program, colourOf)),
		pythonSection(program),
		membersSection("Ranks", program.ranks, series.of_ranks, series.ranks),
		membersSection("Threads", program.threads, series.of_threads),
		pair(foldSection(program, colourOf), regionsSection(program)),
		pair(program.findings.length === 0 && findingsSection(program), alertsSection(program), qualitySection(program)));
}

function render(report) {
	const omitted = report.omitted_programs ? ` ${report.omitted_programs} more processes with a loop are not shown.` : "";

	document.title = `${report.jobs[0].command.slice(0, 60)} · phased report`;
	fill(document.querySelector("main"), {}, [
		element("div", { class: "verdict" }, report.verdict.map(line => element("p", {}, line))),
		report.programs.map((program, i) =>
			article(program, report.series[i], report.jobs.find(job => job.job_id === program.job_id), i ? [] : report.stacks)),
		!report.programs.length && section("No loop was found", "the log ends before any process was seen"),
		element("footer", {}, `Made by phased ${report.version} from ${report.jobs.length} job${report.jobs.length > 1 ? "s" : ""}.${omitted}`),
	]);
}

render(JSON.parse(document.getElementById("data").textContent));
