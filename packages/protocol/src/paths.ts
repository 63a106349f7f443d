// oxlint-disable-next-line no-control-regex -- these are the characters that ZooKeeper forbids
const FORBIDDEN = /[\u0000-\u001f\u007f-\u009f\ud800-\uf8ff\ufff0-\uffff]|\/\.{0,2}(?:\/|$)/;

/** Why `path` cannot name a znode, or undefined if it can. */
export function pathProblem(path: string): string | undefined {
  if (!path.startsWith('/')) return 'it must start with /';
  const found = path === '/' ? undefined : FORBIDDEN.exec(path)?.[0];
  if (found === undefined) return undefined;
  if (found === '/') return 'it must not end with /';
  if (found === '//') return 'it has an empty name';
  if (found.startsWith('/')) return 'it must not have . or .. as a name';
  return `it has the character U+${found.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`;
}

export const isValidPath = (path: string): boolean => pathProblem(path) === undefined;

/** The root is its own parent. */
export const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('/')) || '/';
export const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
export const childPath = (parent: string, name: string): string => (parent === '/' ? `/${name}` : `${parent}/${name}`);

/** Whether `path` is `root` or lies below it. */
export function isWithin(path: string, root: string): boolean {
  return path.startsWith(root) && (root === '/' || path.length === root.length || path[root.length] === '/');
}
