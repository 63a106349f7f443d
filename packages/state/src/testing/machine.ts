import { SUPPORTED_VERSIONS } from '@rookery/codec';
import { requests } from '@rookery/harness';
import { Code, Reader, Writer } from '@rookery/protocol';
import { Caller, Draft, NO_INCARNATION, Pending, prepareWrite, READS, SnapshotLoader, State } from '../index.js';

export const zk = requests;
const ANYONE = new Caller(['ip:127.0.0.1'], false);

function bodyOf(request) {
  const writer = new Writer();
  request.write(writer);
  return Reader.of(writer.take());
}

const decoded = (request, code, body) => ({
  code,
  value: code === Code.Ok ? request.read(Reader.of(body)) : undefined,
});

/** A leader's state with no log or network: writes are prepared at once, and applied when `apply` is called. */
export class Machine {
  state = State.initial(7);
  draft = new Draft(new Pending(this.state.tree));
  version = SUPPORTED_VERSIONS.newest;
  #zxid = 0;
  #entries = [];

  /** Runs `prepare` as one txn. */
  txn(prepare) {
    this.draft.beginEntry(1000 + ++this.#zxid, this.version);
    this.draft.begin(this.#zxid, NO_INCARNATION, 0);
    const code = prepare(this.draft);
    const body = Buffer.from(this.draft.reply.written());
    this.draft.finish(code);
    return { code, body };
  }

  prepare(request, { caller = ANYONE, sessionId = 1n } = {}) {
    const requester = { caller, sessionId, ttlNodesEnabled: true };
    const { code, body } = this.txn((draft) => prepareWrite(draft, request.op, bodyOf(request), requester));
    return decoded(request, code, body);
  }

  seal() {
    if (this.draft.batch.txnCount === 0) return;
    this.#entries.push([Buffer.from(this.draft.batch.take()), this.#zxid]);
    this.draft.pending.seal(this.#zxid);
  }

  apply() {
    this.seal();
    for (const [payload, zxid] of this.#entries.splice(0)) this.state.apply(payload, zxid);
    this.draft.pending.dropThrough(this.state.appliedZxid);
  }

  write(request, options?) {
    const result = this.prepare(request, options);
    this.apply();
    return result;
  }

  read(request, state = this.state, caller = ANYONE) {
    const reply = new Writer();
    const viewer = { caller, sessionId: 1n, watchData() {}, watchChildren() {} };
    return decoded(request, READS.get(request.op)(state.tree, bodyOf(request), reply, viewer), reply.take());
  }

  /** Every node as a client would see it, children in the order listed. */
  dump(state = this.state) {
    const nodes = [];
    for (const paths = ['/']; paths.length > 0;) {
      const path = paths.pop();
      const children = this.read(zk.getChildren(path), state).value;
      nodes.push({ path, children, ...this.read(zk.getData(path), state).value });
      paths.push(...children.map((name) => `${path === '/' ? '' : path}/${name}`));
    }
    return nodes;
  }
}

/** Calls `between` after each chunk. */
export function reload(capture, between = () => {}) {
  const loader = new SnapshotLoader(99);
  for (let chunk = capture.next(); chunk !== undefined; chunk = capture.next()) {
    loader.load(chunk);
    between();
  }
  return loader.finish(capture.zxid);
}
