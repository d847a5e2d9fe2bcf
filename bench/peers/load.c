// The TCP load and its origin server. In C, because both share one core and must outrun a proxy on the other.
//
//   load origin ADDRESS
//   load connections|requests PORT SECONDS SCRIPT REQUEST_BYTES PAYLOAD_BYTES STATUS
//   load upload|download PORT SECONDS SCRIPT REQUEST_BYTES
//
// SCRIPT holds equal-sized entries, each a request and then a payload. It prints operations or bytes a second.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

enum { CLIENTS = 32, MOST_SOCKETS = 32768, BULK_BYTES = 1 << 20, UPLOAD = 'U', DOWNLOAD = 'D' };
static const char RESPONSE[] = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 6\r\n\r\nhello~";

static char buffer[65536];
static int events;

static void fail(const char *what) {
  fprintf(stderr, "load: %s\n", what);
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void watch(int socket) {
  struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
  if (socket < 0 || socket >= MOST_SOCKETS || epoll_ctl(events, EPOLL_CTL_ADD, socket, &event)) fail("cannot watch");
}

static int open_socket(const char *address, int port, int (*action)(int, const struct sockaddr *, socklen_t)) {
  struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = inet_addr(address)};
  int one = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one);
  if (action(fd, (struct sockaddr *)&to, sizeof to)) fail("cannot connect or bind");
  return fd;
}

// Neither direction copies a byte, which leaves the proxy as the slowest part.
static double stream(int socket, int sends, double seconds) {
  int zeros = memfd_create("zeros", 0);
  if (ftruncate(zeros, BULK_BYTES)) fail("no memory");
  double bytes = 0, start = now();
  while (now() - start < seconds) {
    off_t offset = 0;
    ssize_t moved = sends ? sendfile(socket, zeros, &offset, BULK_BYTES) : recv(socket, NULL, BULK_BYTES, MSG_TRUNC);
    if (moved <= 0) break;
    bytes += moved;
  }
  close(zeros);
  return bytes / (now() - start);
}

// tinyproxy writes a head line by line, so its blank line may come alone.
static int ends_head(ssize_t length) {
  return length == 2 || (length >= 4 && !memcmp(buffer + length - 4, "\r\n\r\n", 4));
}

static void serve_origin(const char *address) {
  static char speaks_http[MOST_SOCKETS];
  int listeners[] = {open_socket(address, 80, (void *)bind), open_socket(address, 443, (void *)bind)};
  for (int i = 0; i < 2; i++) listen(listeners[i], 4096), watch(listeners[i]);
  for (struct epoll_event ready[64];;) {
    for (int i = epoll_wait(events, ready, 64, -1); i-- > 0;) {
      int fd = ready[i].data.fd;
      if (fd == listeners[0] || fd == listeners[1]) {
        int client = accept(fd, NULL, NULL);
        watch(client);
        speaks_http[client] = fd == listeners[0];
        continue;
      }
      ssize_t length = read(fd, buffer, sizeof buffer);
      if (length <= 0) close(fd);
      else if (speaks_http[fd]) send(fd, RESPONSE, ends_head(length) ? sizeof RESPONSE - 1 : 0, 0);
      else if (buffer[0] == UPLOAD || buffer[0] == DOWNLOAD) stream(fd, buffer[0] == DOWNLOAD, 60), close(fd);
      else send(fd, buffer, length, 0);
    }
  }
}

static struct {
  int port, keeps_alive;
  size_t request_bytes, payload_bytes, entries, next;
  const char *script, *status;
} plan;

static struct client {
  const char *entry;
  int has_status, has_tunnel;
  size_t echoed;
} clients[MOST_SOCKETS];

static void ask(int socket) {
  const char *entry = plan.script + plan.next++ % plan.entries * (plan.request_bytes + plan.payload_bytes);
  clients[socket] = (struct client){.entry = entry};
  send(socket, entry, plan.request_bytes, 0);
}

static void start_client(void) {
  int socket = open_socket("127.0.0.1", plan.port, (void *)connect);
  watch(socket);
  ask(socket);
}

// Returns whether an operation is complete. A wrong answer ends the load, so that it can never count as a fast one.
static int advance(int socket) {
  struct client *client = &clients[socket];
  ssize_t length = read(socket, buffer, sizeof buffer);
  if (length <= 0) {
    // tinyproxy keeps no connection alive, and closes it between two requests.
    if (!plan.keeps_alive || client->has_status) fail("the proxy closed a connection early");
    close(socket), start_client();
    return 0;
  }
  if (!client->has_status && (length < 12 || memcmp(buffer + 9, plan.status, 3))) fail("an unexpected status");
  client->has_status = 1;

  if (plan.keeps_alive) {
    if (buffer[length - 1] != '~') return 0;
    ask(socket);
    return 1;
  }
  if (client->has_tunnel) client->echoed += length;
  else if (plan.payload_bytes > 0 && ends_head(length)) {
    client->has_tunnel = 1;
    send(socket, client->entry + plan.request_bytes, plan.payload_bytes, 0);
  }
  if (client->echoed < plan.payload_bytes) return 0;
  close(socket), start_client();
  return 1;
}

static double count_operations(double seconds) {
  double done = 0, start = now();
  for (int i = 0; i < CLIENTS; i++) start_client();
  for (struct epoll_event ready[CLIENTS]; now() - start < seconds;) {
    for (int i = epoll_wait(events, ready, CLIENTS, 100); i-- > 0;) done += advance(ready[i].data.fd);
  }
  return done / (now() - start);
}

static double transfer(int uploads, double seconds) {
  int socket = open_socket("127.0.0.1", plan.port, (void *)connect);
  send(socket, plan.script, plan.request_bytes, 0);
  size_t length = 0;
  while (length < 4 || memcmp(buffer + length - 4, "\r\n\r\n", 4)) {
    if (length == sizeof buffer || read(socket, buffer + length++, 1) != 1) fail("no tunnel");
  }
  if (memcmp(buffer + 9, "200", 3)) fail("the tunnel was refused");
  send(socket, &(char){uploads ? UPLOAD : DOWNLOAD}, 1, 0);
  return stream(socket, uploads, seconds);
}

int main(int count, char **arguments) {
  signal(SIGPIPE, SIG_IGN);
  events = epoll_create1(0);
  if (count == 3) serve_origin(arguments[2]);
  if (count != 6 && count != 8) fail("see the top of load.c for the usage");

  const char *mode = arguments[1];
  double seconds = atof(arguments[3]);
  int file = open(arguments[4], O_RDONLY);
  off_t size = lseek(file, 0, SEEK_END);
  plan.script = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (plan.script == MAP_FAILED) fail("cannot read the script");
  plan.port = atoi(arguments[2]);
  plan.request_bytes = atoi(arguments[5]);
  if (count == 6) return printf("%f\n", transfer(!strcmp(mode, "upload"), seconds)) < 0;

  plan.payload_bytes = atoi(arguments[6]);
  plan.status = arguments[7];
  plan.keeps_alive = !strcmp(mode, "requests");
  plan.entries = size / (plan.request_bytes + plan.payload_bytes);
  return printf("%f\n", count_operations(seconds)) < 0;
}
