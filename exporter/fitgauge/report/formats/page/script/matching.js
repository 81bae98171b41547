// Globs and label selectors, as `--workload` and `--selector` read them.
function characterSet(inside) {
  const negated = inside[0] === "!";
  const ranges = [...inside.slice(negated).matchAll(/(.)(?:-(.))?/gsu)].map(([, low, high]) => [low, high ?? low]);
  return (character) => ranges.some(([low, high]) => low <= character && character <= high) !== negated;
}

// No regular expression, in which a pattern from a link could take for ever.
export function glob(pattern) {
  const tests = (pattern.match(/\[(?:!.|[^!])[^\]]*\]|./gsu) ?? []).map((token) => {
    if (token.length > 2) return characterSet(token.slice(1, -1));
    return token === "*" ? null : (character) => token === "?" || token === character;
  });
  return (text) => {
    const characters = [...text];
    let at = 0, test = 0, star = -1, resume = 0;
    while (at < characters.length) {
      if (tests[test] === null) [star, resume] = [test++, at];
      else if (tests[test]?.(characters[at])) [at, test] = [at + 1, test + 1];
      else if (star < 0) return false;
      else [at, test] = [++resume, star + 1];
    }
    return tests.slice(test).every((each) => each === null);
  };
}

// One test for each requirement, or null if the text is no selector.
export function parseSelector(given) {
  const text = given.trim(), tests = [];
  const term = /\s*(?:!\s*([A-Za-z0-9][\w./-]*)|([A-Za-z0-9][\w./-]*)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w\s.,-]*)\))?)\s*(?:,|$)/y;
  while (term.lastIndex < text.length) {
    const found = term.exec(text);
    if (!found) return null;
    const [, absent, key, sign, value, word, values] = found;
    const listed = sign ? [value] : values?.split(",").map((each) => each.trim());
    const wanted = !absent && sign !== "!=" && word !== "notin";
    tests.push((labels) => (Object.hasOwn(labels, absent ?? key) && (!listed || listed.includes(labels[key]))) === wanted);
  }
  return tests;
}

// In the workload box a plain word is a part of a name, and one in quotes a whole name. The address has them as globs.
const isPlain = (text) => /^[^*?["]+$/.test(text);

export function globsOf(typed) {
  // A container's name, after `workload / ` as the page has it or `namespace/workload/` as the terminal does, is passed over.
  return typed.toLowerCase().replace(/\s+\/\s*\S*/g, "").split(/\s+/).flatMap((word) => {
    const bare = word.replaceAll('"', "").split("/").slice(0, 2).join("/");
    return !bare ? [] : isPlain(bare) && !/^".+"$/.test(word) ? `*${bare}*` : bare;
  });
}

export function asTyped(globs) {
  const isPart = (pattern) => /^\*.+\*$/.test(pattern) && isPlain(pattern.slice(1, -1));
  return globs.map((pattern) => (isPart(pattern) ? pattern.slice(1, -1) : isPlain(pattern) ? `"${pattern}"` : pattern)).join(" ");
}
