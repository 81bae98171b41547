// The whole view is in the address after #, so that a reload, a link and Back all give it again.
const LISTS = ["cluster", "node_pool", "namespace", "kind", "workload", "team", "open"]; // `open` names a container
const TEXTS = ["selector", "tab", "of", "search", "sort"]; // `of` is the table that a patch is for
export const view = {};
let typedIn = null; // the field that made the last step of Back

export function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  for (const key of LISTS) view[key] = query.getAll(key);
  for (const key of TEXTS) view[key] = query.get(key) ?? "";
}

export const queryOf = (values) => new URLSearchParams(Object.entries(values).flatMap(([key, value]) => (value.length ? [value].flat().map((each) => [key, each]) : [])));
export const addressOf = (changes) => `#${queryOf({ ...view, ...changes })}`;
export const tabAddress = (tab, more) => addressOf({ tab, of: "", search: "", sort: "", open: [], ...more });
export const isTypingIn = (field) => field === typedIn;
export const redraw = () => dispatchEvent(new Event("redraw")); // main.js listens

// All that is typed into one field is one step of Back.
export function go(changes, field = null) {
  history[field && isTypingIn(field) ? "replaceState" : "pushState"](null, "", addressOf(changes));
  typedIn = field;
  redraw();
}

addEventListener("popstate", () => {
  typedIn = null;
  redraw();
});
