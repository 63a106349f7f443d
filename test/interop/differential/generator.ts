import { createHash } from 'node:crypto';
import { AddWatchMode, CreateMode, MAX_TTL_MS, Op, OPEN_ACL, Perm, WatcherType } from '@rookery/protocol';
import { Dice } from './dice.js';
import { type Action, type Call, SESSIONS, type Step, SUPER_USER } from './steps.js';

const NAMES = ['a', 'b', 'ab', 'é 名'];
const ODD_PATHS = [
  '',
  'a',
  'a/b',
  '//',
  '//a',
  '/a/',
  '/a//b',
  '/.',
  '/..',
  '/a/.',
  '/a/../b',
  '/a/./b',
  '/a/...',
  '/.a',
  '/ ',
  '/a\0',
  '/a\0/b',
  '/\u0001',
  '/a/\u007f',
  '/\u009f',
  '/\u00a0',
  '/\ue000',
  '/\uf8ff',
  '/\ufff0',
  '/a/b/a/b/a',
];
/** Apache garbles such a character when it repeats a path, so only creates use it, and they are refused. */
const ASTRAL_PATH = '/\u{1f426}';
const USERS = ['ann:one', 'bob:two', 'ann:other', 'no-colon'];
const LONG_TTL_MS = 3_600_000;

export const digestOf = (credential: string) =>
  `${credential.split(':')[0]}:${createHash('sha1').update(credential).digest('base64')}`;

const IDS = [
  ['world', 'anyone'],
  ['world', 'anyone'],
  ['auth', ''],
  ['auth', 'ignored'],
  ['ip', '127.0.0.1'],
  ['ip', '127.0.0.0/8'],
  ['ip', '10.0.0.0/8'],
  ['ip', '0.0.0.0/0'],
  ...USERS.map((user) => ['digest', digestOf(user)]),
];
const BAD_IDS = [
  ['world', 'someone'],
  ['digest', 'no-hash'],
  ['digest', 'a:b:c'],
  ['ip', 'a-name'],
  ['ip', '1.2.3'],
  ['ip', '1.2.3.256'],
  ['ip', '1.2.3.4/33'],
  ['unknown', 'x'],
  ['super', 'x'],
];

type WatchKind = 'oneShot' | 'persistent' | 'recursive';

export class Generator {
  readonly #dice;
  /** The nodes that exist, which the run keeps up to date, so that most requests reach past NoNode. */
  nodes: string[] = [];
  /** Apache 3.8 keeps one kind of watch for a connection and path, so each such pair sticks to one. */
  readonly #watchKinds = Array.from({ length: SESSIONS }, () => new Map<string, WatchKind>());
  #session = 0;
  #steps = 0;

  constructor(seed: number) {
    this.#dice = new Dice(seed);
  }

  next(): Step {
    const dice = this.#dice;
    this.#steps++;
    this.#session = dice.below(SESSIONS);
    const member = dice.below(3);
    const pipeline = (...calls: Call[]): Action => ({ kind: 'pipeline', calls });
    const action = dice.weighted<Action>([
      [170, () => pipeline(...this.#burst())],
      // Auth goes alone, since it takes effect ahead of requests that are still queued.
      [8, () => pipeline(['auth', ...this.#credential()])],
      [15, () => pipeline(this.#awaitCreation())],
      [4, () => pipeline(this.#mismatchedCreate())],
      [3, () => ({ kind: 'resume', member, wrongPasswordFirst: dice.oneIn(3) })],
      [2, () => ({ kind: 'replace', member })],
      [1, () => ({ kind: 'failAuth', member })],
    ]);
    if (action.kind !== 'pipeline') this.#watchKinds[this.#session]!.clear();
    return { session: this.#session, ...action };
  }

  /** Ends at a setAcl: Apache checks the writes behind one against the old ACL for as long as it is uncommitted. */
  #burst(): Call[] {
    const calls = [this.#calls(), ...this.#dice.some(4, () => this.#calls())].flat();
    return calls.slice(0, calls.findIndex(([name]) => name === 'setAcl') + 1 || calls.length);
  }

  #calls(): Call[] {
    const dice = this.#dice;
    const path = dice.oneIn(10) ? '/' : this.#path();
    return dice.weighted<Call[]>([
      [30, () => [this.#write()]],
      [8, () => [['multi', dice.some(4, () => this.#multiPart())]]],
      [3, () => [['multiRead', dice.some(4, () => [dice.pick(['getData', 'getChildren']), this.#path()])]]],
      [4, () => [['setAcl', this.#path(), this.#acl(), this.#version()]]],
      [12, () => [[dice.pick(['getData', 'getChildren', 'getChildren2'] as const), path, this.#mayWatch(path)]]],
      [4, () => this.#exists(path)],
      [6, () => [[dice.pick(['getAcl', 'getAllChildrenNumber', 'getEphemerals', 'sync'] as const), path]]],
      [2, () => [[dice.pick(['whoAmI', 'ping'] as const)]]],
      [4, () => this.#addWatch(path)],
      [4, () => this.#removeWatch()],
      [2, () => this.#setWatches()],
      [1, () => [['reconfig']]],
    ]);
  }

  /** Never the root: with its ACL changed, little else could happen. */
  #path(): string {
    const dice = this.#dice;
    if (dice.oneIn(25)) return dice.pick(ODD_PATHS.filter(Boolean));
    return this.nodes.length > 0 && !dice.oneIn(6) ? dice.pick(this.nodes) : this.#newPath();
  }

  #newPath(): string {
    const dice = this.#dice;
    const parents = this.nodes.filter((node) => node.split('/').length < 5);
    return `${parents.length > 0 && !dice.oneIn(4) ? dice.pick(parents) : ''}/${dice.pick(NAMES)}`;
  }

  #data() {
    return this.#dice.pick([null, '', `step ${this.#steps}`, `step ${this.#steps}`, 'é'.repeat(this.#dice.below(400))]);
  }

  #version() {
    return this.#dice.pick([-1, -1, -1, -1, -1, 0, 0, 1, 2, -2]);
  }

  #acl() {
    const dice = this.#dice;
    if (!dice.oneIn(3)) return OPEN_ACL;
    const entry = () => {
      const [scheme, id] = dice.pick(dice.oneIn(12) ? BAD_IDS : IDS);
      return { perms: dice.oneIn(2) ? Perm.All : dice.below(32), scheme, id };
    };
    const acl = dice.oneIn(20) ? [] : [entry(), ...dice.some(2, entry)];
    return dice.oneIn(8) ? [...acl, ...acl] : acl;
  }

  #credential() {
    const dice = this.#dice;
    return dice.oneIn(10) ? ['ip', 'ignored'] : ['digest', dice.pick([...USERS, SUPER_USER])];
  }

  #write(): Call {
    const dice = this.#dice;
    const deletable = () =>
      dice.oneIn(40) ? dice.pick(['/', '', '/zookeeper', '/zookeeper/quota', '/zookeeper/config']) : this.#path();
    return dice.weighted<Call>([
      [this.nodes.length < 25 ? 8 : 2, () => this.#create()],
      [4, () => ['setData', this.#path(), this.#data(), this.#version()]],
      [5, () => ['remove', deletable(), this.#version()]],
    ]);
  }

  #create(): Call {
    const dice = this.#dice;
    const mode = dice.oneIn(3) ? CreateMode.Persistent : dice.pick(Object.values(CreateMode));
    const path = dice.oneIn(12) ? dice.pick([...ODD_PATHS, ASTRAL_PATH, '/', `${this.#path()}/`]) : this.#newPath();
    const name = mode < CreateMode.Container && dice.oneIn(2) ? 'create2' : 'create';
    return [name, path, this.#data(), { mode, acl: this.#acl(), ttlMs: dice.pick([LONG_TTL_MS, MAX_TTL_MS]) }];
  }

  /** An opcode, flags and a TTL that need not fit together. */
  #mismatchedCreate(): Call {
    const dice = this.#dice;
    const op = dice.pick([Op.Create, Op.Create2, Op.CreateContainer, Op.CreateTtl]);
    const mode = dice.pick([...Object.values(CreateMode), -1, 7, 256]);
    // Apache would stop on a negative TTL with a mode that takes none.
    const negative = mode >= CreateMode.Ttl ? [-5] : [];
    return [
      'create',
      this.#newPath(),
      this.#data(),
      { op, mode, ttlMs: dice.pick([LONG_TTL_MS, 0, MAX_TTL_MS + 1, ...negative]) },
    ];
  }

  #multiPart(): Call {
    return this.#dice.oneIn(5) ? ['check', this.#path(), this.#version()] : this.#write();
  }

  #watchKind(path: string, wanted: WatchKind) {
    const kinds = this.#watchKinds[this.#session]!;
    if (!kinds.has(path)) kinds.set(path, wanted);
    return kinds.get(path)!;
  }

  #mayWatch(path: string) {
    return !this.#dice.oneIn(3) && this.#watchKind(path, 'oneShot') === 'oneShot';
  }

  /** The getData shows whether 3.9 would refuse the exists. */
  #exists(path: string): Call[] {
    return [
      ['exists', path],
      ['getData', path],
    ];
  }

  /** Only on a node that is missing: 3.8 would set the watch where 3.9 refuses the request. It must be sent alone. */
  #awaitCreation(): Call {
    const path = this.#newPath();
    return this.nodes.includes(path) ? ['ping'] : ['exists', path, this.#mayWatch(path)];
  }

  #addWatch(path: string): Call[] {
    const kind = this.#watchKind(path, this.#dice.pick(['persistent', 'recursive'] as const));
    if (kind === 'oneShot') return [];
    return [['addWatch', path, kind === 'persistent' ? AddWatchMode.Persistent : AddWatchMode.PersistentRecursive]];
  }

  /** The removal shows what 3.9 would answer to the check. */
  #removeWatch(): Call[] {
    const dice = this.#dice;
    const watched = [...this.#watchKinds[this.#session]!.keys()].slice(-6);
    const path = dice.pick([...watched, this.#path()]);
    const oneShot = this.#watchKind(path, 'oneShot') === 'oneShot';
    const type = oneShot ? dice.pick([WatcherType.Children, WatcherType.Data, WatcherType.Any]) : WatcherType.Any;
    return [
      ['checkWatches', path, type],
      ['removeWatches', path, type],
    ];
  }

  #setWatches(): Call[] {
    const dice = this.#dice;
    const paths = (kind: WatchKind) =>
      dice.some(3, () => this.#path()).filter((path) => this.#watchKind(path, kind) === kind);
    const lasting = dice.oneIn(2) ? { persistent: paths('persistent'), recursive: paths('recursive') } : {};
    const since = Math.max(0, this.#steps - 1 - dice.below(30));
    const lists = { data: paths('oneShot'), exist: paths('oneShot'), children: paths('oneShot') };
    const reads = Object.values(lists).flatMap((list) => list.map((path) => ['getData', path]));
    return [
      ['setWatches', since, { ...lists, ...lasting }],
      ['multiRead', reads],
    ];
  }
}
