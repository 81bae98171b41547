// The whole view is in the address after #, so that a reload, a link and Back all give it again.
const LISTS = ["node_pool", "namespace", "kind", "workload", "team", "open"]; // `open` names a container
const TEXTS = ["selector", "tab", "of", "search", "sort"]; // `of` is the table that a patch is for
let view;

function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  view = Object.fromEntries([...LISTS.map((key) => [key, query.getAll(key)]), ...TEXTS.map((key) => [key, query.get(key) ?? ""])]);
}

const queryOf = (values) => new URLSearchParams(Object.entries(values).flatMap(([key, value]) => (value.length ? [value].flat().map((each) => [key, each]) : [])));
const addressOf = (changes) => `#${queryOf({ ...view, ...changes })}`;
const tabAddress = (tab, more) => addressOf({ tab, of: "", search: "", sort: "", open: [], ...more });

let lastTypedIn = null;
// All that is typed into one field is one step of Back.
function go(changes, typedIn = null) {
  history[typedIn && typedIn === lastTypedIn ? "replaceState" : "pushState"](null, "", addressOf(changes));
  lastTypedIn = typedIn;
  draw();
}
