import type { Clock } from '@rookery/mesh';

export const systemClock: Clock = {
  now: () => performance.now(),
  soon: (action) => void setImmediate(action),
  after(delayMs, action) {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  },
};
