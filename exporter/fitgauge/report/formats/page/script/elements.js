// Strings become text nodes, so nothing from the cluster is ever parsed as markup.
import { report } from "./data.js";

export const byId = (id) => document.getElementById(id);

// make("td.number", ...children). An object among the children holds attributes; what is false or null is left out.
export function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = tag.startsWith("svg:") ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4)) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(3)) {
    if (child instanceof Node || typeof child === "string") element.append(child);
    else for (const [key, value] of Object.entries(child || {})) element.setAttribute(key, value);
  }
  return element;
}

export function button(name, label, action, attributes) {
  const element = make(name, label, { type: "button" }, attributes);
  element.onclick = () => action(element);
  return element;
}

export const card = (title, ...children) => make("section.card", make("h2", title), children);
export const empty = (text) => make("p.empty", text);
export const arrow = () => make("span.arrow", " \u2192 ");

export const toneOf = (name) => report.tones[name] ?? "";
// One name, or several between commas, as in remedies.py.
export const inPlainWords = (names) => names.split(", ").map((name) => (Object.hasOwn(report.plainWords, name) ? report.plainWords[name] : name)).join(", ");
// The title has the name that alerts, downloads and the docs use.
export const tag = (name) => make(`span.tag.${toneOf(name)}`, inPlainWords(name), { title: Object.hasOwn(report.meanings, name) ? `${name}: ${report.meanings[name]}` : name });

// What stands between backticks is selected whole by one click.
export const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? make("code", part) : part));

// Amounts against one another. What is unknown is not drawn.
export function bar({ whole = null, request, usage, advice }) {
  const most = Math.max(whole, request, usage, advice) || 1;
  const part = (name, amount, side = "width") => {
    const element = make(`i.${name}`);
    element.style[side] = `${(100 * amount) / most}%`;
    return amount !== null && element;
  };
  const over = request !== null && usage > request;
  return make("div.bar", { "aria-hidden": true }, part("whole", whole), part("request", request), part(over ? "usage.over" : "usage", usage), part("advice", advice, "left"));
}
export const legend = (...keys) => make("p.legend", keys.map(([name, text]) => make("span", make(`i.${name}`), text)));
export const BAR_KEYS = [["request", "Requested"], ["usage", "Used"], ["usage.over", "Used over the request"], ["advice", "Advised"]];
