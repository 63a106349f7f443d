// Preloaded into a server, this makes each fsync and fdatasync take DELAY_US longer. Syncs that overlap wait side by
// side, as requests to a network volume do.
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int delayed(long call, int fd) {
  struct timespec left = {DELAY_US / 1000000, DELAY_US % 1000000 * 1000};
  while (nanosleep(&left, &left) != 0) continue;
  return syscall(call, fd);
}

int fsync(int fd) { return delayed(SYS_fsync, fd); }
int fdatasync(int fd) { return delayed(SYS_fdatasync, fd); }
