// node tables.js PACKAGE < [{panel, frames}]: each table's cells, after Grafana's own transformations and mappings.
const { JSDOM } = require("jsdom");

console.info = console.error; // a dependency prints a banner as it loads

// The package expects a browser when it loads.
globalThis.window = new JSDOM("", { url: "http://localhost" }).window;
globalThis.document = window.document;
globalThis.navigator ??= window.navigator;
globalThis.localStorage = window.localStorage;
const grafana = require(process.argv[2]);
const { lastValueFrom } = require("rxjs");

const transformers = new Map(Object.values(grafana.standardTransformers).map((each) => [each.id, each]));
grafana.standardTransformersRegistry.setInit(() =>
  [...transformers].map(([id, transformation]) => ({ id, name: id, transformation })),
);
const theme = grafana.createTheme();

function column(panel, frame, field) {
  const config = { ...panel.fieldConfig.defaults, ...field.config };
  for (const { matcher, properties } of panel.fieldConfig.overrides) {
    if (grafana.getFieldMatcher(matcher)(field, frame, [frame])) {
      properties.forEach(({ id, value }) => (config[id] = value));
    }
  }
  const display = grafana.getDisplayProcessor({ field: { ...field, config }, theme });
  return {
    header: grafana.getFieldDisplayName(field, frame, [frame]),
    type: field.type,
    values: field.values.map((value) => value ?? null),
    texts: field.values.map((value) => grafana.formattedValueToString(display(value))),
  };
}

async function tables({ panel, frames }) {
  panel.transformations.forEach(({ id }) => grafana.standardTransformersRegistry.get(id)); // throws if unknown
  const result = await lastValueFrom(grafana.transformDataFrame(panel.transformations, frames.map(grafana.toDataFrame)));
  return result.map((frame) => frame.fields.map((field) => column(panel, frame, field)));
}

Promise.all(JSON.parse(require("fs").readFileSync(0, "utf8")).map(tables)).then((all) =>
  console.log(JSON.stringify(all)),
);
