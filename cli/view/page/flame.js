/* Resident memory over the run, and the calls of a usual step beside those of a slow one. */

function memorySection({ resident }) {
	if (resident.length < 2)
		return null;

	const top = Math.max(...resident.map(([, size]) => size), 1), end = Math.max(resident.at(-1)[0], 1);
	const points = resident.map(([time, size]) => `${1000 * time / end},${100 - 98 * size / top}`);
	const svg = shape("svg", { class: "memory", viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img",
		"aria-label": "Resident memory over the run" },
	shape("polygon", { points: `${1000 * resident[0][0] / end},100 ${points.join(" ")} 1000,100` }));
	return section("Resident memory", `${bytes(resident.at(-1)[1])} at the end, ${bytes(top)} at most`, svg,
		element("div", { class: "ends soft" }, element("span", {}, "start"), element("span", {}, duration(1000 * end))));
}

/* Callers stand above their callees. Each call is [parent, name, place, own, usual ns, slow ns]. */
function flameGraph(title, calls, column, scale) {
	const totals = calls.map(call => call[column]);
	for (let i = calls.length - 1; i >= 0; i--)
		if (calls[i][0] >= 0)
			totals[calls[i][0]] += totals[i];

	const details = element("p", { class: "details", "aria-live": "polite" });
	const row = (parent, whole) => element("div", { class: "calls" }, calls.map(([up, name, where, own], i) => {
		if (up !== parent || totals[i] < scale / 500)
			return null;
		const text = `${name}${where ? ` at ${where}` : ""}: ${duration(totals[i])} a step`;
		const show = () => details.textContent = text;
		return element("div", { style: `width: ${100 * totals[i] / whole}%` },
			Object.assign(element("button", { class: own ? "own" : "", title: text }, name), { onclick: show, onfocus: show }),
			row(i, totals[i]));
	}));
	return element("div", { class: "flame" }, element("h3", {}, title), row(-1, scale), details);
}

function flameSection({ flame }) {
	if (!flame?.calls.length)
		return null;

	const sum = column => flame.calls.reduce((total, call) => total + call[column], 0);
	const usual = sum(4), slow = sum(5), scale = Math.max(usual, slow, 1);
	const slowTitle = `A slow step: ${duration(slow)}, the mean of ${count(flame.slow_steps)} that took over ${flame.slow_factor} times as long`;
	return section("Flame graphs", "CPU time, from samples; your own code is dark", element("div", { class: "pair" },
		flameGraph(`A usual step: ${duration(usual)}`, flame.calls, 4, scale),
		slow > 0 ? flameGraph(slowTitle, flame.calls, 5, scale) :
			soft(flame.slow_steps ? "No sample fell in a slow step." : `No step took over ${flame.slow_factor} times the usual.`)));
}
