// Cells as a person reads them, as in units.py.
function rounded(number, places = 0) {
  const exact = number * 2 ** (places + 1), isTie = Number.isInteger(exact) && exact % 2 === 1;
  const below = Math.floor(number * 10 ** places);
  return isTie ? (below + (below % 2)) / 10 ** places : +number.toFixed(places); // Python takes a tie to the even digit
}
const digits = (number) => String(number >= 1 ? rounded(number, number >= 100 ? 0 : number >= 10 ? 1 : 2) : +number.toPrecision(3));
const stepOf = (size, steps) => steps.find(([least]) => size >= least) ?? steps.at(-1);
export const rfc3339 = (seconds) => `${new Date(seconds * 1000).toISOString().slice(0, 19)}Z`;
const UNITS = {
  cores: (size) => (size >= 0.9995 || !size ? digits(size) : size < 5e-4 ? "<1m" : `${rounded(size * 1000)}m`),
  bytes(size) {
    const [factor, suffix] = stepOf(size, [[2 ** 40, "Ti"], [2 ** 30, "Gi"], [2 ** 20, "Mi"], [2 ** 10, "Ki"], [1, ""]]);
    return digits(size / factor) + suffix;
  },
  seconds(size) {
    const [factor, suffix] = stepOf(size, [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]]);
    return `${rounded(size / factor, 1)} ${suffix}`;
  },
  time: (size) => rfc3339(size).slice(0, 16).replace("T", " "),
  share: (size) => `${rounded(size * 100)}%`,
  ratio: (size) => `${digits(size)}x`,
  money: (size) => rounded(size).toLocaleString("en"),
  count: (size) => size.toLocaleString("en"),
};

export function show(cell, unit, unknown = "") {
  if (cell === null || typeof cell === "string") return cell ?? unknown;
  return (cell < 0 ? "-" : "") + (UNITS[unit] ?? digits)(Math.abs(cell));
}
export const inWords = (cell, unit) => show(cell, unit, "unknown") + (unit === "cores" && Math.abs(cell) > 1 ? " cores" : "");
export const counted = (count, noun) => `${show(count, "count")} ${noun}${count === 1 ? "" : "s"}`;

// Control characters spelt out, so that text from the cluster can't end a comment or break XML.
export const UNPRINTABLE = /(?! )[\p{C}\p{Z}]/gu;
export function printable(text) {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0), [letter, width] = code < 256 ? ["x", 2] : code < 65536 ? ["u", 4] : ["U", 8];
    return { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character] ?? `\\${letter}${code.toString(16).padStart(width, "0")}`;
  });
}
