import { readFile } from 'node:fs/promises';
import type { NodeData, WatchKind } from '@rookery/client';
import * as actions from '../actions.js';
import { fromBase64, parseAcl, wholeNumber } from '../arguments.js';
import { UsageError } from '../failure.js';
import { clientAddresses, configOf } from '../members.js';
import { dataFields, dataLines, statLines, tableLines } from '../output.js';
import { VERSION } from '../version.js';
import type { ShellScope } from './scope.js';
import type { Call } from './words.js';

type Verb = readonly [usage: string, run: (shell: ShellScope, call: Call) => Promise<unknown> | void];

const WATCH_KINDS: Record<string, WatchKind[]> = {
  c: ['children'],
  d: ['data', 'exists'],
  p: ['persistent'],
  r: ['recursive'],
};

const shown = (shell: ShellScope, call: Call) => ({
  stat: call.has('s'),
  watch: call.has('w') ? shell.onEvent : undefined,
});

function hexLines(data: Buffer | null): string[] {
  const rows = data?.toString('hex').match(/.{1,32}/g) ?? [];
  return rows.map((row, i) => `${(i * 16).toString(16).padStart(8, '0')} ${row.replace(/../g, ' $&')}`);
}

function printConfig({ out }: ShellScope, call: Call, { data, stat }: NodeData): Promise<void> {
  const lines = call.has('c') ? [clientAddresses(configOf(data).servers).join()] : dataLines(data);
  return out.print({ ...dataFields(data), stat }, call.has('s') ? [...lines, ...statLines(stat)] : lines);
}

async function reconfig(shell: ShellScope, call: Call): Promise<void> {
  const list = (flag: string) => call.text(flag)?.split(',');
  const file = call.text('file');
  const members =
    file === undefined ? list('members') : (await readFile(file, 'utf8')).match(/\b(?<!#.*)server\..*\S/g);
  // zkCli prints and reads a configuration's version in hexadecimal.
  const version = call.has('v') ? Number(`0x${call.text('v')}`) : undefined;
  const change = { joining: list('add'), leaving: list('remove'), members: members ?? undefined, version };
  await printConfig(shell, call, await shell.zk.reconfig(change));
}

export const VERBS: Readonly<Record<string, Verb>> = {
  ls: [
    '[-s] [-w] [-R] [path]',
    (shell, call) => actions.ls(shell, call.path, { ...shown(shell, call), recursive: call.has('R') }),
  ],
  tree: ['[path]', (shell, call) => actions.tree(shell, call.path)],
  get: [
    '[-s] [-w] [-b] [-x] path',
    (shell, call) => {
      const base64 = (data: Buffer | null) => [data?.toString('base64') ?? ''];
      const format = call.has('b') ? base64 : call.has('x') ? hexLines : undefined;
      return actions.get(shell, call.path, { ...shown(shell, call), format });
    },
  ],
  stat: ['[-w] path', (shell, call) => actions.stat(shell, call.path, shown(shell, call).watch)],
  create: [
    '[-s] [-e] [-c] [-p] [-t ttl] path [data] [acl]',
    (shell, call) => {
      const [, data = '', acl] = call.words;
      return actions.create(shell, call.path, data, {
        sequential: call.has('s'),
        ephemeral: call.has('e'),
        container: call.has('c'),
        parents: call.has('p'),
        ttlMs: call.number('t'),
        acl: acl === undefined ? undefined : parseAcl(acl),
      });
    },
  ],
  set: [
    '[-s] [-b] [-v version] path data',
    (shell, call) => {
      const [, data = ''] = call.words;
      const options = { stat: call.has('s'), version: call.number('v') };
      return actions.set(shell, call.path, call.has('b') ? fromBase64(data) : data, options);
    },
  ],
  delete: ['[-v version] path', (shell, call) => actions.remove(shell, call.path, { version: call.number('v') })],
  deleteall: ['[-b batch] path', (shell, call) => actions.remove(shell, call.path, { recursive: true })],
  getAcl: ['[-s] path', (shell, call) => actions.getAcl(shell, call.path, shown(shell, call))],
  setAcl: [
    '[-s] [-R] [-v version] path acl',
    (shell, call) => {
      const options = { stat: call.has('s'), recursive: call.has('R'), version: call.number('v') };
      return actions.setAcl(shell, call.path, parseAcl(call.words[1] ?? ''), options);
    },
  ],
  sync: ['path', ({ zk }, { path }) => zk.sync(path)],
  getEphemerals: [
    '[path]',
    ({ zk, out }, { path }) => zk.ephemerals(path).then((paths) => out.print(paths.sort(), paths)),
  ],
  getAllChildrenNumber: [
    'path',
    ({ zk, out }, { path }) => zk.countDescendants(path).then((n) => out.print(n, [`${n}`])),
  ],
  addWatch: [
    '[-m mode] path',
    ({ zk, onEvent }, call) => {
      const mode = call.text('m')?.toUpperCase() ?? 'PERSISTENT_RECURSIVE';
      if (!/^PERSISTENT(_RECURSIVE)?$/.test(mode))
        throw new UsageError('the mode is PERSISTENT or PERSISTENT_RECURSIVE');
      return zk.addWatch(call.path, onEvent, { recursive: mode !== 'PERSISTENT' });
    },
  ],
  removewatches: [
    '[-c] [-d] [-p] [-r] [-a] [-l] path',
    ({ zk }, call) => {
      const kinds = Object.entries(WATCH_KINDS).flatMap(([flag, kinds]) => (call.has(flag) ? kinds : []));
      return zk.removeWatches(call.path, kinds.length > 0 && !call.has('a') ? { kinds } : {});
    },
  ],
  printwatches: [
    '[on|off]',
    async (shell, { words: [setting] }) => {
      if (setting === undefined) return shell.out.print(shell.printsEvents, [shell.printsEvents ? 'on' : 'off']);
      if (setting !== 'on' && setting !== 'off') throw new UsageError('usage: printwatches [on|off]');
      shell.setPrintsEvents(setting === 'on');
    },
  ],
  addauth: ['scheme secret', ({ zk }, { words: [scheme = '', secret = ''] }) => zk.addAuth(scheme, secret)],
  whoami: [
    '',
    async ({ zk, out }) => {
      const identities = await zk.whoAmI();
      await out.print(
        identities,
        identities.map(({ scheme, id }) => `${scheme}:${id}`),
      );
    },
  ],
  config: [
    '[-c] [-w] [-s]',
    async (shell, call) => printConfig(shell, call, await shell.zk.config(shown(shell, call))),
  ],
  reconfig: ['[-s] [-v version] [-file path] [-members list] [-add list] [-remove ids]', reconfig],
  connect: ['[hosts]', (shell, { words: [hosts] }) => shell.connect(hosts)],
  close: ['', ({ zk }) => zk.close()],
  history: [
    '',
    ({ out, lines }) =>
      out.print(
        lines,
        lines.map((line, i) => `${i} - ${line}`),
      ),
  ],
  redo: [
    'number',
    (shell, { words: [number = ''] }) => {
      const line = shell.lines[wholeNumber('the number', number)];
      if (line === undefined) throw new UsageError(`the history has no line ${number}`);
      return shell.execute(line);
    },
  ],
  version: ['', ({ out }) => out.print(VERSION, [VERSION])],
  help: [
    '',
    ({ out }) => {
      const rows = Object.entries(VERBS).map(([name, [usage]]) => [name, usage] as const);
      return out.print(Object.fromEntries(rows), tableLines(rows));
    },
  ],
  quit: ['', (shell) => shell.quit()],
  exit: ['', (shell) => shell.quit()],
};
