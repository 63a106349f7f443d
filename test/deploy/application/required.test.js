// Fake timers come first, as they do with Jest's `fakeTimers.enableGlobally`.
jest.useFakeTimers();
const events = require('node:events');
const { connect, hasCode, RookeryError } = require('rookery');
const { startEnsemble } = require('rookery/testing');

test.each(['useRealTimers', 'useFakeTimers'])(
  'after jest.%s, a client outlasts a restart and hears of an expiry',
  async (timers) => {
    jest[timers]();
    const ensemble = await startEnsemble();
    const zk = await connect(ensemble.connectString);
    try {
      await zk.create('/a', Buffer.from('data'));
      const hold = await zk.lock('/lock');
      await ensemble.restart('leader');
      expect(String((await zk.get('/a')).data)).toBe('data');

      const error = await zk.get('/missing').catch((error) => error);
      expect(error).toBeInstanceOf(RookeryError);
      expect(hasCode(error, 'NO_NODE')).toBe(true);

      await Promise.all([events.once(zk, 'expired'), ensemble.expire(zk.session.id)]);
      expect(hold.signal.aborted).toBe(true);
    } finally {
      await zk.close();
      await ensemble.stop();
    }
  },
  60_000,
);
