import { expect, test } from 'vitest';
import { formatConfigText, formatServerSpec, parseConfigText, parseServerSpec } from './server-lines.js';

test.each([
  ['a:1:2', 'a:1:2:participant'],
  [' a : 1 : 2 : OBSERVER ; 3 ', 'a:1:2:observer;0.0.0.0:3'],
  ['b:1:2|a:3:4:observer;c:5', 'a:3:4|b:1:2:observer;c:5'],
  ['[2001:1:2::3]:1:2;[::]:3', '[2001:1:2::3]:1:2:participant;[::]:3'],
])('%j is published as %j, which reads back the same', (given, published) => {
  expect(formatServerSpec(parseServerSpec(given))).toBe(published);
  expect(formatServerSpec(parseServerSpec(published))).toBe(published);
});

test.each(['', 'a:1', 'a:0:2', 'a:1:65536', 'a:1:2:voter', '::1:1:2', '[a]:1:2', 'a:1:2|', 'a:1:2;x', 'a:1:2;3;4'])(
  '%j is refused',
  (text) => expect(parseServerSpec(text)).toBeUndefined(),
);

test("/zookeeper/config has ZooKeeper's layout, and lines of other kinds are skipped", () => {
  const servers = [1, 20].map((id) => ({ id, address: `h${id}:1:2:participant` }));
  const text = formatConfigText(servers, 2 ** 32 + 10);
  expect(text).toBe('server.1=h1:1:2:participant\nserver.20=h20:1:2:participant\nversion=10000000a');
  expect(parseConfigText(`group.1=1:20\n${text}`)).toEqual({ servers, version: '10000000a' });
  expect(parseConfigText('')).toEqual({ servers: [], version: undefined });
});
