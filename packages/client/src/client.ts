import type { EventEmitter } from 'node:events';
import { type AclEntry, type InspectionRow, isWithin, type Stat } from '@rookery/protocol';
import * as rules from './argument-rules.js';
import { ABORTABLE, check, FUNCTION, type Rule, STRING, TEXT_OR_BYTES } from './arguments.js';
import { type BackupChunk, backupChunks } from './backup.js';
import { createWithParents } from './create-parents.js';
import { callApplication, invalidArgument, retraced, RookeryError } from './errors.js';
import { type ChangesOptions, Feed } from './feed/feed.js';
import { Mirror } from './feed/mirror.js';
import { inspect, type InspectionQuery } from './inspection.js';
import {
  authenticate,
  type Identity,
  moveLeader,
  raiseVersion,
  reconfig,
  type ReconfigOptions,
  whoAmI,
} from './operations/control.js';
import { multi, type MultiOp, multiRead, type MultiResults, type ReadOp } from './operations/multi.js';
import type { Operation } from './operations/operation.js';
import * as reads from './operations/reads.js';
import * as writes from './operations/writes.js';
import { type Abortable, type ConnectOptions, type SessionKey, settingsFrom } from './options.js';
import { Recipes } from './recipes/recipes.js';
import { Link, type State } from './session/link.js';
import { abortError, onAbort } from './signals.js';
import { childPages, deleteRecursive } from './subtree.js';
import type { WatchKind, WatchListener } from './watches.js';

const CONFIG_PATH = '/zookeeper/config';
const MAX_HANDOVERS = 5;

export interface ReadOptions extends Abortable {
  /** Called once, at the next change. */
  readonly watch?: WatchListener | undefined;
}

export interface WriteOptions extends Abortable {
  /** Fails with BAD_VERSION unless the node has this version. */
  readonly version?: number | undefined;
}

export interface CreateOptions extends writes.NodeOptions, Abortable {
  /** Makes missing ancestors too, empty and with the default ACL. */
  readonly parents?: boolean | undefined;
}

export interface ClientEvents {
  state: [state: State];
  connecting: [];
  connected: [];
  disconnected: [reason: Error];
  expired: [reason: RookeryError];
  /** The reason is undefined after `close`. */
  closed: [reason: RookeryError | undefined];
}

/** Opens a session with any member named in `host:port,host:port/chroot`. */
export async function connect(connectString: string, options: ConnectOptions = {}): Promise<Client> {
  const link = new Link(connectString, settingsFrom(options));
  const { signal } = options;
  const stopListening = onAbort(signal, () => signal && void link.close(true, abortError(signal)));
  try {
    await link.connected();
  } catch (error) {
    throw retraced(error);
  } finally {
    stopListening();
  }
  return new Client(link);
}

/** Requests take effect, and their promises settle, in the order of the calls. */
export class Client extends Recipes<ClientEvents> {
  readonly #link: Link;

  /** Use `connect`. */
  constructor(link: Link) {
    super(link);
    this.#link = link;
    link.onState((state, reason) => {
      callApplication(() => this.emit('state', state));
      callApplication(() => (this as EventEmitter).emit(state, reason));
    });
  }

  get state(): State {
    return this.#link.state;
  }

  /** Pass it as the `session` option to resume this session elsewhere. The timeout is the one that was granted. */
  get session(): SessionKey & { readonly timeoutMs: number } {
    const { key, timeoutMs } = this.#link.session;
    return { id: key.id, password: Buffer.from(key.password), timeoutMs };
  }

  /** The address of the member that is connected now. */
  get server(): string | undefined {
    return this.#link.session.address;
  }

  /** Empty for Apache ZooKeeper. */
  get extensions(): readonly string[] {
    return this.#link.extensions;
  }

  create(path: string, data: writes.Data = '', options: CreateOptions = {}): Promise<writes.Created> {
    return attempt(() => {
      check('options', options, rules.CREATE_OPTIONS);
      const operation = writes.create(this.#link, path, data, options);
      if (options.parents) return createWithParents(this.#link, operation, false, options.signal);
      return this.#link.submit(operation, options.signal);
    });
  }

  set(path: string, data: writes.Data, options?: WriteOptions): Promise<Stat> {
    return this.#send(path, options, rules.WRITE_OPTIONS, (path) =>
      writes.setData(this.#link, path, data, options?.version),
    );
  }

  delete(path: string, options?: WriteOptions): Promise<void> {
    return this.#send(path, options, rules.WRITE_OPTIONS, (path) => writes.deleteNode(path, options?.version));
  }

  /** Deletes the node and all below it, and returns how many nodes that was. A large subtree takes several txns. */
  async deleteRecursive(path: string, options?: Abortable): Promise<number> {
    check('options', options, ABORTABLE);
    return deleteRecursive(this.#link, this.#link.chroot.toServer(path), options?.signal);
  }

  /** All or nothing. The error of a failed multi has the `index` and `path` of the operation that failed. */
  multi<const Ops extends readonly MultiOp[]>(ops: Ops, options?: Abortable): Promise<MultiResults<Ops>> {
    return this.#send('/', options, ABORTABLE, () => {
      check('ops', ops, rules.MULTI_OPS);
      return multi(this.#link, ops);
    }) as Promise<MultiResults<Ops>>;
  }

  /** Several reads in one request. One that fails has a result of type `error`. */
  multiRead<const Ops extends readonly ReadOp[]>(ops: Ops, options?: Abortable): Promise<MultiResults<Ops>> {
    return this.#send('/', options, ABORTABLE, () => {
      check('ops', ops, rules.READ_OPS);
      return multiRead(this.#link, ops);
    }) as Promise<MultiResults<Ops>>;
  }

  get(path: string, options?: ReadOptions): Promise<reads.NodeData> {
    const unwrap = this.#link.settings.identifier !== undefined;
    return this.#send(path, options, rules.READ_OPTIONS, (path) =>
      reads.getData(path, unwrap, this.#arm(path, options)),
    );
  }

  /** Undefined if there is no such node. A watch is set either way. */
  exists(path: string, options?: ReadOptions): Promise<Stat | undefined> {
    return this.#send(path, options, rules.READ_OPTIONS, (path) => reads.exists(path, this.#arm(path, options)));
  }

  /** Names, in no particular order. */
  children(path: string, options?: ReadOptions): Promise<string[]> {
    return this.#send(path, options, rules.READ_OPTIONS, (path) => reads.getChildren(path, this.#arm(path, options)));
  }

  childrenWithStat(path: string, options?: ReadOptions): Promise<{ children: string[]; stat: Stat }> {
    return this.#send(path, options, rules.READ_OPTIONS, (path) =>
      reads.getChildrenAndStat(path, this.#arm(path, options)),
    );
  }

  /** Names, a page at a time. A child that exists throughout appears exactly once. */
  async *childPages(
    path: string,
    options?: Abortable & { readonly pageSize?: number | undefined },
  ): AsyncGenerator<string[]> {
    check('options', options, rules.PAGE_OPTIONS);
    yield* childPages(this.#link, this.#link.chroot.toServer(path), options?.pageSize, options?.signal);
  }

  countDescendants(path: string, options?: Abortable): Promise<number> {
    return this.#send(path, options, ABORTABLE, reads.countDescendants);
  }

  /** This session's ephemeral nodes at or below `path`. */
  ephemerals(path = '/', options?: Abortable): Promise<string[]> {
    const { chroot } = this.#link;
    return this.#send(path, options, ABORTABLE, (root) =>
      reads.getEphemerals(root, (all) =>
        all.filter((each) => isWithin(each, root)).map((each) => chroot.toClient(each)),
      ),
    );
  }

  getAcl(path: string, options?: Abortable): Promise<{ acl: AclEntry[]; stat: Stat }> {
    return this.#send(path, options, ABORTABLE, reads.getAcl);
  }

  /** `version` is compared with the node's `aversion`. */
  setAcl(path: string, acl: readonly AclEntry[], options?: WriteOptions): Promise<Stat> {
    return this.#send(path, options, rules.WRITE_OPTIONS, (path) => {
      check('acl', acl, rules.ACL);
      return writes.setAcl(path, acl, options?.version);
    });
  }

  /** Reads made after this see every write that was complete before it. */
  sync(path = '/', options?: Abortable): Promise<void> {
    return this.#send(path, options, ABORTABLE, reads.sync);
  }

  /** Credentials that the server accepts are presented again on every connection. */
  addAuth(scheme: string, secret: string | Uint8Array, options?: Abortable): Promise<void> {
    return this.#send('/', options, ABORTABLE, () => {
      check('scheme', scheme, STRING);
      check('secret', secret, TEXT_OR_BYTES);
      const credential = { scheme, secret: Buffer.from(secret) };
      return authenticate(credential, () => this.#link.addCredential(credential));
    });
  }

  whoAmI(options?: Abortable): Promise<Identity[]> {
    return this.#send('/', options, ABORTABLE, whoAmI);
  }

  /** What the connected member knows of sessions and watches, with the server's paths. It needs the super user. */
  async *inspect(query: InspectionQuery = {}, options?: Abortable): AsyncGenerator<InspectionRow> {
    check('query', query, rules.INSPECTION_QUERY);
    check('options', options, ABORTABLE);
    yield* inspect(this.#link, query, options?.signal);
  }

  /** A snapshot with every write that is complete by now, as `rookery backup` stores it. It needs the super user. */
  async *backup(options?: Abortable): AsyncGenerator<BackupChunk> {
    check('options', options, ABORTABLE);
    yield* backupChunks(this.#link, options?.signal);
  }

  /** The ensemble's membership, from /zookeeper/config whatever the chroot. */
  config(options?: ReadOptions): Promise<reads.NodeData> {
    return this.#send('/', options, rules.READ_OPTIONS, () =>
      reads.getData(CONFIG_PATH, false, this.#arm(CONFIG_PATH, options)),
    );
  }

  reconfig(options: ReconfigOptions): Promise<reads.NodeData> {
    return this.#send('/', options, rules.RECONFIG_OPTIONS, () => reconfig(options));
  }

  /** Makes a voter the leader. It needs Rookery, and the rights that `reconfig` needs. */
  async moveLeader(id: number, options?: Abortable): Promise<void> {
    check('id', id, rules.MEMBER_ID);
    await this.sync('/', options);
    if (this.extensions.length === 0) throw new RookeryError('NEEDS_ROOKERY', 'moving the leader needs Rookery');
    // Each request starts a handover, and the next one shows how it ended.
    for (let tries = 0; tries < MAX_HANDOVERS; tries++) {
      if ((await this.#send('/', options, ABORTABLE, () => moveLeader(id))) === id) return;
    }
    throw new RookeryError('NEW_CONFIG_NO_QUORUM', `member ${id} did not take over`);
  }

  /**
   * Raises the ensemble version for good, to `version` or else to the newest that any member supports, and resolves with
   * it. Every member must be up and support it. It needs Rookery, and the rights that `reconfig` needs.
   */
  async raiseVersion(options?: Abortable & { readonly version?: number | undefined }): Promise<number> {
    check('options', options, rules.RAISE_VERSION_OPTIONS);
    await this.#link.submit(reads.sync('/'), options?.signal);
    if (!this.extensions.includes('raiseVersion'))
      throw new RookeryError('NEEDS_ROOKERY', 'this needs Rookery 0.2.0 or later');
    return this.#link.submit(raiseVersion(options?.version), options?.signal);
  }

  /** A watch that stays. It misses what happens while the client is disconnected, which `changes` does not. */
  addWatch(
    path: string,
    listener: WatchListener,
    options?: Abortable & { readonly recursive?: boolean | undefined },
  ): Promise<void> {
    return this.#send(path, options, rules.ADD_WATCH_OPTIONS, (path) => {
      check('listener', listener, FUNCTION);
      const { watches } = this.#link;
      return watches.addPersistent(path, watches.ofApplication(listener), !!options?.recursive);
    });
  }

  /** Removes the watches on a path: all, or only those of one listener or of some kinds. The recipes' stay. */
  removeWatches(
    path: string,
    options?: Abortable & {
      readonly listener?: WatchListener | undefined;
      readonly kinds?: readonly WatchKind[] | undefined;
    },
  ): Promise<void> {
    return this.#send(path, options, rules.REMOVE_WATCHES_OPTIONS, (path) =>
      this.#link.watches.remove(path, options?.listener, options?.kinds),
    );
  }

  /** Whether the server holds a watch on the path for this client, the application's or a recipe's. */
  hasWatches(path: string, options?: Abortable): Promise<boolean> {
    return this.#send(path, options, ABORTABLE, (path) => this.#link.watches.check(path));
  }

  /** Every change to the node and all below it, once and in order. It needs Rookery. */
  changes(path: string, options: ChangesOptions = {}): Feed {
    check('options', options, rules.CHANGES_OPTIONS);
    return new Feed(this.#link, path, options);
  }

  /** A copy of the node and all below it that follows their changes. `signal` only stops the wait. It needs Rookery. */
  mirror(path: string, options?: Abortable): Promise<Mirror> {
    return attempt(() => {
      check('options', options, ABORTABLE);
      return Mirror.open(this.#link, path, options?.signal);
    });
  }

  /** Opens a new session, with the same credentials and watches. If the session has not expired, it is kept. */
  reconnectAfterExpiration(): Promise<void> {
    if (this.#link.signal.aborted) return Promise.reject(abortError(this.#link.signal));
    this.#link.renew();
    return this.#link.connected();
  }

  /**
   * Ends the session, after the requests already made. With `keepSession` it only drops the connection, at once, and
   * the session can be resumed until it times out.
   */
  close(options: { readonly keepSession?: boolean | undefined } = {}): Promise<void> {
    return attempt(() => {
      check('options', options, rules.CLOSE_OPTIONS);
      return this.#link.close(options.keepSession ?? false);
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #arm(path: string, options: ReadOptions | undefined): reads.Arm | undefined {
    const { watches } = this.#link;
    return options?.watch && watches.arm(path, watches.ofApplication(options.watch));
  }

  #send<T>(
    path: string,
    options: Abortable | undefined,
    rule: Rule,
    build: (serverPath: string) => Operation<T>,
  ): Promise<T> {
    // This is `attempt` without its closure, since nearly every request comes this way.
    try {
      const serverPath = this.#link.chroot.toServer(path);
      check('options', options, rule);
      return this.#link.submit(build(serverPath), options?.signal);
    } catch (error) {
      return refuse(error);
    }
  }
}

/** Turns bad arguments into a rejection. An async function would too, but its promise would settle out of order. */
function attempt<T>(start: () => Promise<T>): Promise<T> {
  try {
    return start();
  } catch (error) {
    return refuse(error);
  }
}

function refuse(error: unknown): Promise<never> {
  return Promise.reject(error instanceof RookeryError ? error : invalidArgument((error as Error).message));
}
