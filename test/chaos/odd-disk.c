// Preloaded into a member, this gives it a disk with faults that its environment chooses:
//   FAIL_UNDER and FAIL_READ=N   the Nth read of a file under that folder fails with EIO
//   REFUSE_FOLDER_SYNC           syncing a folder fails with EINVAL
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int read_fails(int fd) {
  static int reads;
  const char *folder = getenv("FAIL_UNDER");
  char link[32], path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (!folder || readlink(link, path, sizeof path - 1) < 0 || strncmp(path, folder, strlen(folder))) return 0;
  if (__atomic_add_fetch(&reads, 1, __ATOMIC_SEQ_CST) != atoi(getenv("FAIL_READ"))) return 0;
  dprintf(2, "odd disk: a read failed in %s\n", path);
  errno = EIO;
  return 1;
}

ssize_t read(int fd, void *to, size_t size) { return read_fails(fd) ? -1 : REAL(read)(fd, to, size); }

ssize_t pread64(int fd, void *to, size_t size, off64_t at) {
  return read_fails(fd) ? -1 : REAL(pread64)(fd, to, size, at);
}

// LevelDB reads through stdio, whose own calls of read cannot be replaced.
size_t(fread_unlocked)(void *to, size_t size, size_t count, FILE *file) {
  return read_fails(fileno(file)) ? 0 : REAL(fread_unlocked)(to, size, count, file);
}

int fsync(int fd) {
  struct stat found;
  if (!getenv("REFUSE_FOLDER_SYNC") || fstat(fd, &found) || !S_ISDIR(found.st_mode)) return REAL(fsync)(fd);
  errno = EINVAL;
  return -1;
}
