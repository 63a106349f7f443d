import type { ClientHost, Socket, SocketListener } from '@rookery/client/internal';
import type { Clock } from '../world/clock.js';
import type { Random } from '../world/random.js';

/** The simulated clock, randomness and names, for the shipped client. A member's name is also its address. */
export function clientHost(
  { clock, random }: { readonly clock: Clock; readonly random: Random },
  open: (memberName: string, listener: SocketListener) => Socket,
): ClientHost {
  return {
    now: () => clock.now,
    after(delayMs, action) {
      let isSet = true;
      clock.after(delayMs, () => isSet && action());
      return { cancel: () => void (isSet = false) };
    },
    afterInput: (action) => clock.after(0, action),
    // An action that is overdue runs before all others.
    afterApplication: (action) => clock.at(0, action),
    random: () => random.next(),
    randomBytes: (length) => random.bytes(length),
    resolve: (name, done) => clock.after(0, () => done([name])),
    open: ({ host }, _name, listener) => open(host, listener),
  };
}
