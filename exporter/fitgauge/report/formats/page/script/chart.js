// Fourteen days of one resource: usage against the request and the limit, now and after the change, the heap and older peaks.
import { report } from "./data.js";
import { make } from "./elements.js";
import { show } from "./units.js";

const CHART = { height: 230, top: 22, bottom: 24, left: 46, right: 150 };
const HIGHEST_LINE = 3; // times the usage and the requests. One further up would flatten them, so it is drawn over a break in the axis
const OFF_SCALE_GAP = 14, NARROW = 520;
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

// From each time on, an amount. `text` is empty for a line that has ended.
function linesOf(chart, written) {
  const flat = (amount) => [[chart.start, amount]];
  const sides = ["request", "limit"].flatMap((side) => {
    const now = chart[side].at(-1)[1], { before, after, amount } = written?.[side] ?? { before: show(now, chart.unit) };
    const own = { kind: side, steps: chart[side], amount: now, text: now === null ? "" : `${side} ${before}` };
    return after !== before && amount ? [own, { kind: `new-${side}`, steps: flat(amount), amount, text: `new ${side} ${after}` }] : [own];
  });
  return [...sides, ...chart.levels.map(({ kind, label, amount }) => ({ kind, steps: flat(amount), amount, text: `${label} ${show(amount, chart.unit)}` }))];
}
const highestFirst = (lines) => lines.filter((line) => line.text).sort((a, b) => b.amount - a.amount);

// Each line's name at its right end, pushed apart where they would meet.
function lineLabels(lines, x, y) {
  let last = -Infinity;
  const placed = highestFirst(lines).map((line) => {
    last = Math.max(y(line.amount) + 4, last + 14);
    return { ...line, at: last };
  });
  const over = Math.max(0, last - CHART.height + 12);
  return placed.map(({ kind, text, at }, index) => svg(`text.line.${kind}`, { x, y: Math.min(at, last - over - 14 * (placed.length - 1 - index)) }, text));
}

// In a narrow chart the names would take half of the width, so they go under it.
const keysOf = (lines) => make("ul.keys", highestFirst(lines).map(({ kind, text }) =>
  make(`li.line.${kind}`, svg("svg", { width: 22, height: 8, "aria-hidden": true }, svg(`path.line.${kind}`, { d: "M0,4H22" })), text)));

function plot(chart, lines, marks, width) {
  const { unit, start, step_seconds: step } = chart, usage = usageOf(chart), end = Math.max(start + 14 * DAY, report.time);
  const narrow = width < NARROW, right = width - (narrow ? 8 : CHART.right), floor = CHART.height - CHART.bottom;
  const amountsOf = (some) => some.flatMap((line) => line.steps.map(([, amount]) => amount));
  const most = Math.max(...usage, ...amountsOf(lines.filter((line) => line.kind.endsWith("request")))) || (unit === "bytes" ? 2 ** 20 : 0.01);
  const top = 1.05 * Math.max(most, ...amountsOf(lines).filter((amount) => amount <= HIGHEST_LINE * most));
  const offScale = [...new Set(amountsOf(lines))].filter((amount) => amount > top).sort((a, b) => b - a);
  const gap = Math.min(OFF_SCALE_GAP, 70 / offScale.length), ceiling = CHART.top + (offScale.length && gap * offScale.length + 8);
  const x = (time) => +(CHART.left + ((right - CHART.left) * (Math.max(time, start) - start)) / (end - start)).toFixed(1);
  const y = (amount) => +(amount > top ? CHART.top + gap * offScale.indexOf(amount) : floor - ((floor - ceiling) * amount) / top).toFixed(1);
  const paths = lines.map(({ kind, steps }) => svg(`path.line.${kind}`, { d: steps.map(([time, amount], index) =>
    (amount === null ? "" : `${(steps[index - 1]?.[1] ?? null) === null ? "M" : "L"}${x(time)},${y(amount)}H${x(steps[index + 1]?.[0] ?? end)}`)).join("") }));
  const axisBreak = offScale.length > 0 && [svg("path.break", { d: `M${CHART.left - 6},${ceiling - 7}l12,-5m-12,9l12,-5` }),
    gap === OFF_SCALE_GAP && offScale.map((amount) => svg("text.level", { x: CHART.left - 6, y: y(amount) + 4 }, show(amount, unit)))];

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

  const reading = svg("text.reading", { x: CHART.left + 6, y: floor - 6 }), cursor = svg("path.cursor");
  const element = svg("svg.chart", { width, height: CHART.height, role: "img", "aria-label": chart.title }, levels, days, used,
    paths, axisBreak, marked, !narrow && lineLabels(lines, right + 6, y), cursor, reading,
    !used.length && svg("text.day", { x: (CHART.left + right) / 2, y: floor - 10 }, "No history of usage"));
  element.onpointermove = element.onpointerleave = (event) => {
    const hour = Math.floor((((event.clientX - element.getBoundingClientRect().left - CHART.left) / (right - CHART.left)) * (end - start)) / step);
    const isOn = event.type === "pointermove" && hour >= 0 && hour < usage.length;
    reading.textContent = isOn ? `${show(start + hour * step, "time")}: ${show(usage[hour], unit, "unknown")}` : "";
    cursor.setAttribute("d", isOn ? `M${x(start + (hour + 0.5) * step)},${CHART.top}V${floor}` : "");
  };
  return narrow ? [element, keysOf(lines)] : [element];
}

// It is drawn when its width is known, and again when that changes, so that its text keeps its size.
export function chartElement(chart, written, marks) {
  const holder = make("div.plot"), ruler = make("div"), lines = linesOf(chart, written); // the ruler's height does not change with the drawing
  new ResizeObserver(() => ruler.clientWidth && holder.replaceChildren(...plot(chart, lines, marks, ruler.clientWidth))).observe(ruler);
  return [ruler, holder];
}
