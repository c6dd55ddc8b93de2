/* Units, and pieces of the page. Text from the log only ever becomes a text node. */

const PALETTE = ["#4c7fe0", "#8e6bd8", "#2fae9b", "#e3b23c", "#d9679f", "#58b3dd", "#86b548", "#c9825a",
	"#3d5a9e", "#b99ae6", "#22786c", "#a3802a"];
const OTHER = "#9aa3b2";

function scaled(value, base, units) {
	if (value === null)
		return "–";
	let unit = 0;
	for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++)
		value /= base;
	return `${value.toFixed(unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

function duration(ns) {
	const s = Math.round(ns / 1e9);
	if (s < 120)
		return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
	if (s < 3600)
		return `${Math.floor(s / 60)} min ${s % 60} s`;
	return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
}

const bytes = size => scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const count = n => n.toLocaleString("en");
const percent = share =>
	share === null ? "–" : `${(100 * share).toFixed(share === 0 || Math.abs(share) >= 0.0995 ? 0 : 1)}%`;

function fill(node, attributes, children) {
	for (const [name, value] of Object.entries(attributes))
		node.setAttribute(name, value);
	node.append(...children.flat().filter(child => child || child === 0));
	return node;
}

const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
	fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const soft = text => element("span", { class: "soft" }, text);
const code = text => element("span", { class: "code" }, text);
const key = (colour, label) =>
	element("span", { class: "key" }, element("i", { style: `background: ${colour}` }), label);

const section = (title, hint, ...children) =>
	element("section", {}, element("header", {}, element("h2", {}, title), soft(hint)), ...children);

/* A column is [heading, row => content]. A heading that starts with # is that of numbers. */
function table(rows, columns) {
	const cell = (tag, heading, content) => element(tag, heading[0] === "#" ? { class: "number" } : {}, content);
	return element("div", { class: "scroll" }, element("table", {},
		element("tr", {}, columns.map(([heading]) => cell("th", heading, heading.replace("#", "")))),
		rows.map((row, i) => element("tr", {}, columns.map(([heading, get]) => cell("td", heading, get(row, i)))))));
}

const bar = parts => element("div", { class: "split" },
	parts.map(([colour, share]) => element("div", { style: `width: ${100 * share}%; background: ${colour}` })));

function showTip(event, text) {
	const tip = document.getElementById("tip");
	tip.hidden = !text;
	tip.textContent = text;
	tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
	tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

/* Colours go by label, or else by its first name, so that the same code looks the same in every rank. */
function phaseColours(phases) {
	const head = label => label?.split(/, |\+0x/)[0];
	const labels = [...new Set(phases.map(phase => phase.label))];
	const heads = labels.map(head);
	return label => PALETTE[labels.includes(label) ? labels.indexOf(label) : heads.indexOf(head(label))] ?? OTHER;
}

/* A round distance that gives about n ticks. */
function tickStep(low, high, n) {
	const power = 10 ** Math.floor(Math.log10((high - low) / n));
	return power * [1, 2, 5, 10].find(factor => factor * power >= (high - low) / n);
}

function ticks(low, high, n) {
	const step = tickStep(low, high, n);
	const first = Math.ceil(low / step);
	return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
