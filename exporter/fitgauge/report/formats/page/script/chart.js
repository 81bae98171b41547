// Fourteen days of one resource: usage against the request, the limit and the advice.
import { report } from "./data.js";
import { make } from "./elements.js";
import { show } from "./units.js";

const CHART = { height: 210, top: 22, bottom: 24, left: 52, right: 112 };
const DAY = 86400, NO_SAMPLE = 0xffff;
const svg = (name, ...children) => make(`svg:${name}`, children);

function usageOf(chart) {
  const bytes = new DataView(Uint8Array.from(atob(chart.usage), (character) => character.charCodeAt(0)).buffer);
  return Array.from({ length: bytes.byteLength / 2 }, (_, hour) => bytes.getUint16(2 * hour, true)).map((step) => (step === NO_SAMPLE ? null : step * chart.scale));
}

// A round step for the axis, in the unit that amounts are written in.
function axisStep(most, unit) {
  if (unit === "bytes") return 2 ** Math.ceil(Math.log2(most / 4));
  const power = 10 ** Math.floor(Math.log10(most / 4));
  return Math.max(0.001, [1, 2, 5, 10].map((each) => each * power).find((step) => step >= most / 4));
}

// The runs of hours that have samples. A gap stays a gap.
function runsOf(usage) {
  const runs = [];
  usage.forEach((amount, hour) => {
    if (amount !== null && (usage[hour - 1] ?? null) === null) runs.push([]);
    if (amount !== null) runs.at(-1).push([hour, amount]);
  });
  return runs;
}

// Each line's name at its right end, pushed apart where they would meet.
function lineLabels(lines, x, y, unit, top) {
  let last = -Infinity;
  const placed = lines.filter(([, , amount]) => amount !== null).sort((a, b) => b[2] - a[2]).map((each) => {
    last = Math.max(y(each[2]) + 4, last + 14);
    return [...each, last];
  });
  const over = Math.max(0, last - CHART.height + 12);
  return placed.map(([name, word, amount, at], index) => svg(`text.${name}`, { x, y: Math.min(at, last - over - 14 * (placed.length - 1 - index)) }, `${word} ${show(amount, unit)}${amount > top ? " \u2191" : ""}`));
}

function plot(chart, marks, width) {
  const { unit, start, step_seconds: step } = chart, usage = usageOf(chart), end = Math.max(start + 14 * DAY, report.time);
  const narrow = width < 500, right = width - CHART.right + (narrow ? 8 : 0), floor = CHART.height - CHART.bottom;
  const most = Math.max(...usage, ...chart.request.map(([, amount]) => amount), chart.advised_request) || (unit === "bytes" ? 2 ** 20 : 0.01);
  // A limit far above the rest would flatten it, so that is only named.
  const top = 1.05 * Math.max(most, ...[...chart.limit.map(([, amount]) => amount), chart.advised_limit].filter((amount) => amount <= 3 * most));
  const x = (time) => +(CHART.left + ((right - CHART.left) * (Math.max(time, start) - start)) / (end - start)).toFixed(1);
  const y = (amount) => +(floor - (floor - CHART.top) * Math.min(amount / top, 1)).toFixed(1);
  const steps = (name, list) => svg(`path.${name}`, { d: list.map(([time, amount], index) => {
    const drawn = (each) => each !== null && each <= top;
    return drawn(amount) ? `${index && drawn(list[index - 1][1]) ? "L" : "M"}${x(time)},${y(amount)}H${x(list[index + 1]?.[0] ?? end)}` : "";
  }).join("") });

  const tick = axisStep(top, unit), everyDays = narrow ? 5 : 2;
  const levels = Array.from({ length: Math.floor(top / tick) + 1 }, (_, index) => index * tick).map((amount) => [
    svg("path.grid", { d: `M${CHART.left},${y(amount)}H${right}` }), svg("text.level", { x: CHART.left - 6, y: y(amount) + 4 }, show(amount, unit))]);
  const days = Array.from({ length: Math.ceil(14 / everyDays) }, (_, index) => (Math.ceil(start / DAY) + index * everyDays) * DAY).map((time) =>
    svg("text.day", { x: x(time), y: floor + 17 }, new Date(time * 1000).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" })));
  const used = runsOf(usage).map((run) => {
    const [from, to] = [x(start + run[0][0] * step), x(start + (run.at(-1)[0] + 1) * step)];
    const outline = `M${from},${y(run[0][1])}${run.map(([hour, amount]) => `L${x(start + (hour + 0.5) * step)},${y(amount)}`).join("")}H${to}`;
    return [svg("path.area", { d: `${outline}V${floor}H${from}Z` }), svg("path.usage", { d: outline })];
  });
  const marked = marks.map(({ time, kind, text }) => svg(`g.mark.${kind}`, svg("title", `${show(time, "time")} UTC: ${text}`),
    svg("path", { d: `M${x(time)},14V${floor}` }), svg("text", { x: x(time), y: 12 }, kind === "oom" ? "\u2715" : "\u25c6")));
  const limit = chart.limit.at(-1)?.[1] ?? null, newLimit = chart.advised_limit === limit ? null : chart.advised_limit;
  const lines = [["limit", "limit", limit], ["new-limit", "new limit", newLimit], ["request", "request", chart.request.at(-1)?.[1] ?? null], ["advice", "advice", chart.advised_request]];

  const reading = svg("text.reading", { x: CHART.left + 6, y: floor - 6 }), cursor = svg("path.cursor");
  const element = svg("svg.chart", { width, height: CHART.height, role: "img", "aria-label": chart.title }, levels, days, used,
    steps("limit", chart.limit), steps("request", chart.request), steps("new-limit", [[start, newLimit]]), steps("advice", [[start, chart.advised_request]]),
    marked, lineLabels(lines, right + 6, y, unit, top), cursor, reading,
    !used.length && svg("text.day", { x: (CHART.left + right) / 2, y: floor - 10 }, "No history of usage"));
  element.onpointermove = element.onpointerleave = (event) => {
    const hour = Math.floor((((event.clientX - element.getBoundingClientRect().left - CHART.left) / (right - CHART.left)) * (end - start)) / step);
    const isOn = event.type === "pointermove" && hour >= 0 && hour < usage.length;
    reading.textContent = isOn ? `${show(start + hour * step, "time")}: ${show(usage[hour], unit, "unknown")}` : "";
    cursor.setAttribute("d", isOn ? `M${x(start + (hour + 0.5) * step)},${CHART.top}V${floor}` : "");
  };
  return element;
}

// It is drawn when its width is known, and again when that changes, so that its text keeps its size.
export function chartElement(chart, marks) {
  const holder = make("div.plot");
  new ResizeObserver(() => holder.clientWidth && holder.replaceChildren(plot(chart, marks, holder.clientWidth))).observe(holder);
  return holder;
}
