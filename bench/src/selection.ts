import type { Suite } from './suite.js';

/** The suites with only the scenarios that are named, as `suite` or `suite/scenario`. */
export function select(suites: readonly Suite[], names: readonly string[]): Suite[] {
  const known = suites.flatMap(({ name, scenarios }) => [name, ...scenarios.map((each) => `${name}/${each.name}`)]);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`there is no suite or scenario ${JSON.stringify(unknown)}; see --list`);
  return suites
    .map((suite) => ({
      ...suite,
      scenarios: suite.scenarios.filter(
        ({ name }) => names.includes(suite.name) || names.includes(`${suite.name}/${name}`),
      ),
    }))
    .filter(({ scenarios }) => scenarios.length > 0);
}
