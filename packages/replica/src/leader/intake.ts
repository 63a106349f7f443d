import type { MemberId } from '@rookery/consensus';
import { bytesOf, MalformedError, Queue, Reader, type Zxid } from '@rookery/protocol';
import type { Forward, Run } from '../messages.js';

interface Waiting {
  readonly member: MemberId;
  readonly incarnation: number;
  readonly runs: readonly Run[];
  readonly requests: Reader;
  /** Lower numbers were seen before. */
  readonly fromSequence: number;
  sequence: number;
  runIndex: number;
  takenOfRun: number;
}

/** One forwarded request. The object is reused. */
export interface Request {
  member: MemberId;
  incarnation: number;
  sequence: number;
  connectionZxid: Zxid;
  identities: readonly string[];
  /** Its opcode and body. */
  readonly reader: Reader;
}

/** The forwards that wait to be sequenced in this epoch, each once and in its member's order. */
export class Intake {
  readonly #waiting = new Queue<Waiting>();
  readonly #expected = new Map<MemberId, { incarnation: number; sequence: number }>();
  readonly #request: Request = {
    member: 0,
    incarnation: 0,
    sequence: 0,
    connectionZxid: 0,
    identities: [],
    reader: new Reader(),
  };

  get isEmpty(): boolean {
    return this.#waiting.length === 0;
  }

  /** Throws `MalformedError`, having taken nothing, unless the runs and the bytes agree. */
  add(member: MemberId, { incarnation, oldestSequence, firstSequence, runs, requests: bytes }: Forward): void {
    const requests = new Reader().reset(bytesOf(bytes), 0, bytes.length);
    let count = 0;
    for (const run of runs) count += run.count;
    for (let i = 0; i < count; i++) requests.skip(requestLength(requests));
    requests.reset(requests.bytes, 0, bytes.length);
    const known = this.#expected.get(member);
    const fromSequence = Math.max(oldestSequence, known?.incarnation === incarnation ? known.sequence : 0);
    // A gap means that a link broke. The member then sends everything again from its oldest, so this batch can go.
    if (firstSequence > fromSequence || firstSequence + count <= fromSequence) return;
    this.#expected.set(member, { incarnation, sequence: firstSequence + count });
    this.#waiting.push({
      member,
      incarnation,
      runs,
      requests,
      fromSequence,
      sequence: firstSequence,
      runIndex: 0,
      takenOfRun: 0,
    });
  }

  take(): Request | undefined {
    for (let batch = this.#waiting.at(0); batch !== undefined; batch = this.#waiting.at(0)) {
      const run = batch.runs[batch.runIndex];
      if (run === undefined) {
        this.#waiting.shift();
      } else if (batch.takenOfRun++ === run.count) {
        batch.runIndex++;
        batch.takenOfRun = 0;
      } else {
        const { requests } = batch;
        const at = requests.skip(requestLength(requests));
        if (batch.sequence++ < batch.fromSequence) continue;
        const request = this.#request;
        request.member = batch.member;
        request.incarnation = batch.incarnation;
        request.sequence = batch.sequence - 1;
        request.connectionZxid = run.connectionZxid;
        request.identities = run.identities;
        request.reader.reset(requests.bytes, at, requests.at);
        return request;
      }
    }
    return undefined;
  }
}

function requestLength(requests: Reader): number {
  const length = requests.length();
  if (length < 4) throw new MalformedError('a forwarded request has no opcode');
  return length;
}
