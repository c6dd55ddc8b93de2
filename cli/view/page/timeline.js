/* Step time over the run, above a lane of phases for each rank. They share one zoom. */

const LEFT = 64, TOP = 10, PLOT = 200, LANE = 24, GAP = 6, AXIS = 24;
const SPAN_MIN_US = 200;

const COLOURS = { routine: "--routine", warmup: "--warmup", runqueue: "--runqueue", throttling: "--runqueue" };
const causeColour = kind => COLOURS[kind] ?? "--unusual";
const causeText = ({ kind, text }) => `${text}${kind === "routine" ? " (routine)" : kind === "warmup" ? " (warm-up)" : ""}`;

class Timeline {
	constructor(program, series, colourOf) {
		const labels = new Map(program.phases.map(phase => [phase.phase, phase.label]));
		const texts = Object.assign([], ...Object.entries(series.texts).map(([text, i]) => ({ [i]: text })));
		const readCause = ([kind, text, start, end, phase, extra]) => ({ kind, text: texts[text], start, end, label: labels.get(phase), extra });

		this.program = program;
		this.points = series.points.map(([start, end, index, steps, mean, max, slowest, cause, phase]) =>
			({ start, end, index, steps, mean, max, slowest, label: labels.get(phase), cause: cause && readCause(cause) }));
		this.slowest = series.slowest.map(([index, ns, cause]) => ({ index, ns, cause: readCause(cause) }));
		this.details = element("p", { class: "details", "aria-live": "polite" });
		this.lanes = series.lanes.map(lane => this.readLane(lane, lane.name === series.name, colourOf))
			.filter(lane => lane.spans.length);
		this.lanesTop = TOP + (this.points.length ? PLOT + 2 * GAP : 0);
		this.height = this.lanesTop + this.lanes.length * (LANE + GAP) + AXIS;

		const rows = [this.points, ...this.lanes.map(lane => lane.spans)].filter(row => row.length);
		this.whole = [Math.min(...rows.map(row => row[0].start)), Math.max(...rows.map(row => row.at(-1).end))];
		this.whole[1] = Math.max(this.whole[1], this.whole[0] + SPAN_MIN_US);
		this.view = this.whole;
		this.canvas = element("canvas", { style: `height: ${this.height}px`, role: "img", tabindex: 0,
			"aria-label": "Step time and phases over the run. Arrows choose a step, with shift a slow one; plus and minus zoom." });
		this.listen();
	}

	/* A long run keeps only its latest spans. Before them, each point's main phase stands in. */
	readLane({ name, labels, spans: flat }, isLead, colourOf) {
		const spans = this.points.filter(point => isLead && point.label && !(point.end > flat[0]))
			.map(({ start, end, label }) => ({ start, end, label, rough: true }));
		for (let i = 0; i < flat.length; i += 3)
			spans.push({ start: flat[i], end: flat[i] + flat[i + 1], label: labels[flat[i + 2]] });
		const blamed = isLead ? this.unsampled(spans) : [];
		for (const span of [...spans, ...blamed])
			span.colour = colourOf(span.label);
		return { name, spans, blamed };
	}

	/* A step has few samples, so the phase that made it slow may be known only from steps like it. */
	unsampled(spans) {
		let first = 0;
		return this.points.map(point => point.cause).filter(cause => {
			if (!cause?.label)
				return false;
			while (spans[first]?.end <= cause.start)
				first++;
			for (let i = first; spans[i]?.start < cause.end; i++)
				if (spans[i].label === cause.label)
					return false;
			return true;
		}).map(({ start, end, label, extra }) => ({ start, end: Math.min(start + extra, end), label, inferred: true }));
	}

	choose(point) {
		if (!point)
			return;
		this.chosen = point;
		this.details.textContent = this.describePoint(point).replaceAll("\n", "; ");
		if (point.end < this.view[0] || point.start > this.view[1])
			this.move(1, ((point.start + point.end) - (this.view[0] + this.view[1])) / 2 / (this.view[1] - this.view[0]));
		this.draw();
	}

	chooseNext(direction, onlySlow) {
		let i = this.chosen ? this.points.indexOf(this.chosen) + direction : this.points.indexOf(this.visible(this.points)[0]);
		while (onlySlow && this.points[i] && !this.points[i].cause)
			i += direction;
		this.choose(this.points[i]);
	}

	zoomTo({ index, ns, cause }) {
		const margin = Math.max(cause.end - cause.start, 5 * this.program.median_ns / 1000);
		this.show(cause.start - margin, cause.end + margin);
		this.choose(this.points.find(point => point.end > cause.start));
		this.details.textContent = `step ${index}: ${duration(ns)}; ${causeText(cause)}`;
		this.canvas.scrollIntoView({ block: "nearest" });
	}

	listen() {
		const canvas = this.canvas;
		const zooms = { "+": 0.5, "=": 0.5, "-": 2 }, directions = { ArrowLeft: -1, ArrowRight: 1 };

		canvas.onpointerdown = event => {
			if (event.isTrusted)
				canvas.setPointerCapture(event.pointerId);
			this.brush = [event.offsetX, event.offsetX];
		};
		canvas.onpointermove = event => {
			showTip(event, this.brush ? "" : this.describe(event.offsetX, event.offsetY));
			if (this.brush) {
				this.brush[1] = event.offsetX;
				this.draw();
			}
		};
		canvas.onpointerup = event => {
			const [from, to] = (this.brush ?? [0, 0]).sort((a, b) => a - b);
			this.brush = null;
			if (to - from > 8)
				return this.show(this.timeAt(from), this.timeAt(to));
			this.choose(this.near(this.points, event.offsetX, 8).sort((a, b) => b.max - a.max)[0]);
			this.draw();
		};
		canvas.onpointercancel = () => this.brush = null;
		canvas.onpointerleave = event => showTip(event, "");
		canvas.ondblclick = () => this.show(...this.whole);
		canvas.onkeydown = event => {
			if (zooms[event.key])
				this.move(zooms[event.key], 0, this.chosen?.start);
			else if (directions[event.key])
				this.chooseNext(directions[event.key], event.shiftKey);
			else
				return;
			event.preventDefault();
		};
		canvas.addEventListener("wheel", event => {
			if (!event.ctrlKey && this.view === this.whole)
				return;
			event.preventDefault();
			this.move(2 ** (event.deltaY / 300), event.deltaX / this.width, this.timeAt(event.offsetX));
		}, { passive: false });
		new ResizeObserver(() => this.draw()).observe(canvas);
		matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
	}

	get width() { return Math.max(this.canvas.clientWidth - LEFT, 1); }
	timeAt(x) { return this.view[0] + (x - LEFT) / this.width * (this.view[1] - this.view[0]); }

	show(from, to) {
		const [first, last] = this.whole, span = Math.max(to - from, SPAN_MIN_US);
		from = Math.max(first, Math.min(from, last - span));
		this.view = span >= last - first ? this.whole : [from, from + span];
		this.draw();
	}

	move(factor, shift, centre = (this.view[0] + this.view[1]) / 2) {
		const by = shift * (this.view[1] - this.view[0]);
		this.show(...this.view.map(edge => centre + (edge - centre) * factor + by));
	}

	visible(items) { return items.filter(item => item.end >= this.view[0] && item.start <= this.view[1]); }

	near(items, x, pixels) { return items.filter(item => item.end >= this.timeAt(x - pixels) && item.start <= this.timeAt(x + pixels)); }

	draw() {
		const canvas = this.canvas, pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
		const [from, to] = this.view, width = this.width;

		canvas.width = canvas.clientWidth * devicePixelRatio;
		canvas.height = this.height * devicePixelRatio;
		canvas.dataset.view = this.view.map(Math.round).join(" ");
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = "11px system-ui, sans-serif";
		pen.textBaseline = "middle";
		this.x = time => LEFT + Math.min(Math.max((time - from) / (to - from), 0), 1) * width;
		this.colour = name => style.getPropertyValue(name);

		this.drawAxis(pen);
		if (this.points.length)
			this.drawSteps(pen, this.visible(this.points));
		this.lanes.forEach((lane, i) => this.drawLane(pen, lane, this.lanesTop + i * (LANE + GAP)));
		if (this.chosen && this.visible([this.chosen]).length) {
			pen.strokeStyle = this.colour("--ink");
			pen.strokeRect(this.x(this.chosen.start), TOP, this.x(this.chosen.end) - this.x(this.chosen.start), this.height - AXIS - TOP);
		}
		if (this.brush) {
			pen.fillStyle = "#4c7fe033";
			pen.fillRect(this.brush[0], 0, this.brush[1] - this.brush[0], this.height - AXIS);
		}
	}

	label(pen, text, x, y, align) {
		pen.fillStyle = this.colour("--soft");
		pen.textAlign = align;
		pen.fillText(text, x, y);
	}

	drawAxis(pen) {
		const n = Math.max(this.width / 110, 3), times = ticks(...this.view, n);
		const decimals = Math.max(0, Math.ceil(5.99 - Math.log10(tickStep(...this.view, n))));

		for (const time of times.filter(time => this.x(time) < LEFT + this.width - 20)) {
			pen.fillStyle = this.colour("--rule");
			pen.fillRect(this.x(time), TOP, 1, this.height - AXIS - TOP);
			this.label(pen, `${(time / 1e6).toFixed(decimals)} s`, this.x(time), this.height - 12, "center");
		}
	}

	/* One stall must not flatten the rest, so the scale of the whole ends a little above nearly all steps. */
	drawSteps(pen, points) {
		const sorted = points.map(point => point.max).sort((a, b) => a - b), median = this.program.median_ns;
		const limit = this.view === this.whole ? 2 * sorted[Math.floor(0.98 * (sorted.length - 1))] : Infinity;
		const top = 1.08 * Math.max(Math.min(sorted.at(-1), limit) || 0, 1.2 * median);
		const y = ns => TOP + PLOT * (1 - Math.min(ns / top, 1));

		for (const ns of ticks(0, top, 5)) {
			pen.fillStyle = this.colour("--rule");
			pen.fillRect(LEFT, y(ns), this.width, 1);
			this.label(pen, ns ? duration(ns) : "0", LEFT - 8, y(ns), "right");
		}
		const column = (point, ns, colour) => {
			const x = this.x(point.start), width = this.x(point.end) - x;
			pen.fillStyle = colour;
			pen.fillRect(x, y(ns), Math.max(width - (width > 4), 1), TOP + PLOT - y(ns));
		};
		const usual = this.colour("--usual"), merged = point => point.max > point.mean;
		for (const point of points)
			column(point, point.mean, usual);
		for (const point of points.filter(point => point.cause).sort((a, b) => a.max - b.max)) {
			const colour = this.colour(causeColour(point.cause.kind));
			if (merged(point)) {
				pen.fillStyle = colour;
				pen.fillRect(this.x(point.start) - 1, y(point.max) - 1, 3, 3);
			} else {
				column(point, point.max, colour);
			}
		}
		pen.fillStyle = this.colour("--ink");
		for (let x = LEFT; x < LEFT + this.width; x += 8)
			pen.fillRect(x, y(median), 4, 1);
		for (const point of points.filter(point => point.max > top).slice(0, 50))
			this.label(pen, "▲", (this.x(point.start) + this.x(point.end)) / 2, TOP - 4, "center");
	}

	/* Where spans are thinner than a pixel, a few columns at a time show their shares, stacked. */
	drawLane(pen, lane, y) {
		const spans = this.visible(lane.spans), COLUMN = 4;

		this.label(pen, this.lanes.length > 1 ? lane.name : "phases", LEFT - 8, y + LANE / 2, "right");
		if (spans.length > this.width / 2) {
			const columns = [];
			for (const span of spans) {
				const from = (this.x(span.start) - LEFT) / COLUMN, to = (this.x(span.end) - LEFT) / COLUMN;
				for (let i = Math.floor(from); i < to; i++) {
					columns[i] ??= {};
					columns[i][span.colour] = (columns[i][span.colour] ?? 0) + Math.min(to, i + 1) - Math.max(from, i);
				}
			}
			columns.forEach((shares, i) => {
				let bottom = y + LANE;
				const total = Math.max(1, Object.values(shares).reduce((a, b) => a + b));
				for (const colour of [...PALETTE, OTHER].filter(colour => shares[colour])) {
					pen.fillStyle = colour;
					pen.fillRect(LEFT + i * COLUMN, bottom, COLUMN, -LANE * shares[colour] / total);
					bottom -= LANE * shares[colour] / total;
				}
			});
			return;
		}
		for (const span of spans) {
			const x = this.x(span.start), width = this.x(span.end) - x, letters = Math.floor((width - 10) / 6.5);
			pen.fillStyle = span.colour;
			pen.fillRect(x, y, Math.max(width, 0.5), LANE);
			pen.fillStyle = "#fff";
			pen.textAlign = "left";
			if (letters > 4)
				pen.fillText(span.label.slice(0, letters), x + 5, y + LANE / 2, width - 10);
		}
		for (const span of this.visible(lane.blamed)) {
			const x = this.x(span.start), width = Math.max(this.x(span.end) - x, 2);
			pen.fillStyle = span.colour;
			pen.strokeStyle = this.colour("--card");
			pen.fillRect(x, y + LANE / 2, width, LANE / 2);
			pen.strokeRect(x, y + LANE / 2, width, LANE / 2);
		}
	}

	describe(x, y) {
		if (x < LEFT)
			return "";
		if (y >= this.lanesTop) {
			const lane = this.lanes[Math.floor((y - this.lanesTop) / (LANE + GAP))];
			const [span] = lane ? this.near([...lane.blamed, ...lane.spans], x, 1) : [];
			const lead = span?.rough ? "the main phase for " : span?.inferred ? "somewhere in this step, to judge by similar ones: " : "";
			return span ? `${span.label}\n${lead}${duration(1000 * (span.end - span.start))}` : "";
		}

		const [point] = this.near(this.points, x, 1).sort((a, b) => b.max - a.max);
		return point ? this.describePoint(point) : "";
	}

	describePoint(point) {
		const lines = [`step ${point.slowest}: ${duration(point.max)}`];
		if (point.cause)
			lines.push(causeText(point.cause));
		if (point.steps > 1)
			lines.push(`steps ${point.index} to ${point.index + point.steps - 1}: mean ${duration(point.mean)}`);
		return lines.join("\n");
	}
}

function slowestTable(timeline) {
	const node = table(timeline.slowest, [
		["Slowest steps", row => element("button", { class: "zoom", "aria-label": `zoom to step ${row.index}` }, `step ${row.index}`)],
		["#Time", row => duration(row.ns)],
		["Cause", row => key(`var(${causeColour(row.cause.kind)})`, causeText(row.cause))],
	]);
	node.classList.add("slowest");
	[...node.querySelectorAll("tr")].slice(1).forEach((row, i) => row.onclick = () => timeline.zoomTo(timeline.slowest[i]));
	return node;
}

function timelineSection(program, series, colourOf) {
	if (!series.points.length && !series.lanes.some(lane => lane.spans.length))
		return null;

	const timeline = new Timeline(program, series, colourOf);
	const button = (text, label, onclick) =>
		Object.assign(element("button", { "aria-label": label }, text), { onclick });
	const causes = new Map(timeline.points.length ? [["--usual", "usual step"]] : []);
	const names = { "--routine": "routine", "--warmup": "warm-up", "--runqueue": "without a core", "--unusual": "slow for another cause" };

	for (const { cause } of timeline.points.filter(point => point.cause))
		causes.set(causeColour(cause.kind), names[causeColour(cause.kind)]);
	const node = section(timeline.points.length ? "Step time and phases" : "Phases over the run",
		"drag to zoom; tap a step, or use the arrow keys",
		element("div", { class: "legend" }, [...causes].map(([colour, name]) => key(`var(${colour})`, name)),
			causes.size > 0 && soft("- - - median")),
		timeline.canvas, timeline.details,
		element("div", { class: "legend" }, [...new Set(program.phases.map(phase => phase.label))].slice(0, 6)
			.map(label => key(colourOf(label), code(label.slice(0, 48))))),
		timeline.slowest.length > 0 && slowestTable(timeline));
	node.firstChild.append(element("span", { class: "buttons" },
		button("←", "earlier", () => timeline.move(1, -0.5)), button("→", "later", () => timeline.move(1, 0.5)),
		button("+", "zoom in", () => timeline.move(0.25, 0)), button("−", "zoom out", () => timeline.move(4, 0)),
		button("all", "show all", () => timeline.show(...timeline.whole))));
	return node;
}
