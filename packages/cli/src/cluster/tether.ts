// Loaded into each member, so that it ends with the supervisor even if that is killed outright.
const stop = () => process.kill(process.pid, 'SIGTERM');

if (process.connected === false) stop();
process.once('disconnect', stop);
process.channel?.unref();
