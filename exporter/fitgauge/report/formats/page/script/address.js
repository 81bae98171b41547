// The whole view is in the address after #, so that a reload, a link and Back all give it again.
const LISTS = ["cluster", "node_pool", "namespace", "kind", "workload", "team", "open"]; // `open` names a container
const TEXTS = ["selector", "tab", "of", "search", "sort"]; // `of` is the table that a patch is for
export const view = {};
let typedIn = null; // the field that made the last step of Back
const places = new Map(); // by address: how far the reader had got there
let arrival = ""; // how the reader came to a view that is yet to be drawn: "back", "link" or neither

export function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  for (const key of LISTS) view[key] = query.getAll(key);
  for (const key of TEXTS) view[key] = query.get(key) ?? "";
}

export const queryOf = (values) => new URLSearchParams(Object.entries(values).flatMap(([key, value]) => (value.length ? [value].flat().map((each) => [key, each]) : [])));
export const addressOf = (changes) => `#${queryOf({ ...view, ...changes })}`;
export const tabAddress = (tab, more) => addressOf({ tab, of: "", search: "", sort: "", open: [], ...more });
export const searchFor = (cells) => Object.entries(cells).map(([key, value]) => `${key}=${value}`).join(" "); // whole cells, by column
export const isTypingIn = (field) => field === typedIn;
export const redraw = () => dispatchEvent(new Event("redraw")); // main.js listens

// The scroll, the count of rows drawn and the opened rows of the view on screen.
export function place() {
  const address = addressOf({});
  if (!places.has(address)) places.set(address, { scroll: 0, rows: 0, opened: new Set() });
  return places.get(address);
}
const rememberScroll = () => Object.assign(place(), { scroll: scrollY });

export function takeArrival() {
  const taken = arrival;
  arrival = "";
  return taken;
}

function goTo(address, field, how) {
  rememberScroll();
  history[field && isTypingIn(field) ? "replaceState" : "pushState"](null, "", address);
  [typedIn, arrival] = [field, how];
  redraw();
}

// All that is typed into one field is one step of Back.
export const go = (changes, field = null) => goTo(addressOf(changes), field, "");

addEventListener("scroll", rememberScroll, { passive: true });
addEventListener("popstate", () => {
  [typedIn, arrival] = [null, "back"];
  redraw();
});
// Left to the browser, a link to the first view, which is "#", would scroll to the top.
addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  if (!address?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (address !== addressOf({})) goTo(address, null, "link");
});
