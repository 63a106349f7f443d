import type { MemberId } from '@rookery/consensus';
import { bytesOf, MalformedError, Queue, Reader, type Zxid } from '@rookery/protocol';
import type { Forward, Run } from '../messages.js';

interface Waiting {
  readonly member: MemberId;
  readonly origin: number;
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
  origin: number;
  sequence: number;
  attachment: Zxid;
  identities: readonly string[];
  /** Its opcode and body. */
  readonly reader: Reader;
}

/** The forwards that wait to be sequenced in this epoch, each once and in its member's order. */
export class Intake {
  readonly #waiting = new Queue<Waiting>();
  readonly #expected = new Map<MemberId, { origin: number; sequence: number }>();
  readonly #request: Request = {
    member: 0,
    origin: 0,
    sequence: 0,
    attachment: 0,
    identities: [],
    reader: new Reader(),
  };

  /** Throws `MalformedError`, having taken nothing, unless the runs and the bytes agree. */
  add(member: MemberId, [, , origin, oldestSequence, firstSequence, runs, bytes]: Forward): void {
    const requests = new Reader().reset(bytesOf(bytes), 0, bytes.length);
    let count = 0;
    for (const run of runs) count += run[2];
    for (let i = 0; i < count; i++) requests.skip(requestLength(requests));
    requests.at = 0;
    const known = this.#expected.get(member);
    const fromSequence = Math.max(oldestSequence, known?.origin === origin ? known.sequence : 0);
    // After a gap the member starts again from its oldest, over a new link.
    if (firstSequence > fromSequence || firstSequence + count <= fromSequence) return;
    this.#expected.set(member, { origin, sequence: firstSequence + count });
    this.#waiting.push({
      member,
      origin,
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
      } else if (batch.takenOfRun++ === run[2]) {
        batch.runIndex++;
        batch.takenOfRun = 0;
      } else {
        const { requests } = batch;
        const at = requests.skip(requestLength(requests));
        if (batch.sequence++ < batch.fromSequence) continue;
        const request = this.#request;
        request.member = batch.member;
        request.origin = batch.origin;
        request.sequence = batch.sequence - 1;
        request.attachment = run[0];
        request.identities = run[1];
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
