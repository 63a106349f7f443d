// link PORT TARGET_PORT: passes loopback connections on, and delays each direction by DELAY_US. It is in C because
// Node's timers cannot wait for less than a millisecond.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define SLOTS 1024

// One direction. A thread fills the ring as data comes, and another empties it as each slot falls due.
struct lane {
  int from, to;
  sem_t filled, vacant;
  struct slot {
    struct timespec due;
    ssize_t size;
    char *data;
  } ring[SLOTS];
};

static void *fill(void *argument) {
  struct lane *lane = argument;
  for (unsigned next = 0;; next++) {
    sem_wait(&lane->vacant);
    struct slot *slot = &lane->ring[next % SLOTS];
    slot->data = malloc(1 << 16);
    ssize_t size = slot->size = read(lane->from, slot->data, 1 << 16);
    clock_gettime(CLOCK_MONOTONIC, &slot->due);
    long nanoseconds = slot->due.tv_nsec + DELAY_US * 1000L;
    slot->due = (struct timespec){slot->due.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    sem_post(&lane->filled);
    if (size <= 0) return NULL;
  }
}

static void *empty(void *argument) {
  struct lane *lane = argument;
  pthread_t filler;
  sem_init(&lane->filled, 0, 0);
  sem_init(&lane->vacant, 0, SLOTS);
  pthread_create(&filler, NULL, fill, lane);
  for (unsigned next = 0;; next++) {
    sem_wait(&lane->filled);
    struct slot slot = lane->ring[next % SLOTS];
    sem_post(&lane->vacant);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &slot.due, NULL);
    if (slot.size > 0) send(lane->to, slot.data, slot.size, MSG_NOSIGNAL);
    free(slot.data);
    if (slot.size <= 0) break;
  }
  shutdown(lane->to, SHUT_RDWR);
  pthread_join(filler, NULL);
  return NULL;
}

static void *relay(void *argument) {
  struct lane *lanes = argument;
  pthread_t back;
  pthread_detach(pthread_self());
  pthread_create(&back, NULL, empty, &lanes[1]);
  empty(&lanes[0]);
  pthread_join(back, NULL);
  close(lanes[0].from);
  close(lanes[0].to);
  free(lanes);
  return NULL;
}

static struct sockaddr_in loopback(const char *port) {
  return (struct sockaddr_in){AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
}

int main(int count, char **words) {
  if (count != 3) return 2;
  struct sockaddr_in own = loopback(words[1]), target = loopback(words[2]);
  int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
  prctl(PR_SET_TIMERSLACK, 1);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener, (struct sockaddr *)&own, sizeof own) != 0 || listen(listener, 16) != 0) return perror("link"), 1;
  for (int caller; (caller = accept(listener, NULL, NULL)) >= 0;) {
    int callee = socket(AF_INET, SOCK_STREAM, 0);
    // ZooKeeper gives a leader only a few tries, and counts one that is accepted and then closed as a failure.
    for (int tries = 0; tries < 50 && connect(callee, (struct sockaddr *)&target, sizeof target) != 0; tries++) usleep(20000);
    struct lane *lanes = calloc(2, sizeof *lanes);
    lanes[0].from = lanes[1].to = caller;
    lanes[0].to = lanes[1].from = callee;
    setsockopt(caller, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(callee, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    pthread_t thread;
    pthread_create(&thread, NULL, relay, lanes);
  }
  return 1;
}
