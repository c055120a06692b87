// Runs `mid` from somewhere unusual. The first argument chooses where. With WAIT set, it says that
// it is ready and waits for the end of its input before it works.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "busy.h"

typedef void Work(long rounds);

#ifdef LIBRARY
static NOINLINE void leaf(long rounds) {
  for (volatile long i = 0; i < rounds; i++) {}
}

void mid(long rounds) {
  leaf(rounds);
  KEEP_FRAME();
}
#else
static void *place(char *at, size_t size, int protection, int file, off_t offset) {
  int flags = MAP_PRIVATE | (at ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0);
  void *memory = mmap(at, size, protection, flags, file, offset);
  if (memory == MAP_FAILED) abort();
  return memory;
}

// Copies the library's code onto anonymous memory, as programs do to have it on huge pages.
static int move_code(struct dl_phdr_info *object, size_t size, void *name) {
  for (int i = 0; i < object->dlpi_phnum && !strcmp(object->dlpi_name, name); i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    size_t first = object->dlpi_addr + segment->p_vaddr, page = getpagesize();
    char *start = (char *)(first & -page);
    size = ((first + segment->p_memsz + page - 1) & -page) - (size_t)start;
    char *copy = memcpy(malloc(size), start, size);
    memcpy(place(start, size, PROT_READ | PROT_WRITE, -1, 0), copy, size);
    mprotect(start, size, PROT_READ | PROT_EXEC);
  }
  return 0;
}

int main(int count, char **arguments) {
  char *how = arguments[1], *path = arguments[2], link[32];
  Work *work;
  if (!strcmp(how, "offset")) {
    // The code is at the second number in what starts at the first.
    size_t start = strtol(arguments[3], NULL, 0), code = strtol(arguments[4], NULL, 0);
    char *page = place(NULL, 4096, PROT_READ | PROT_EXEC, open(path, O_RDONLY), start + (code & -4096));
    work = (Work *)(page + code % 4096);
  } else {
    if (!strcmp(how, "memfd")) {
      int memory = memfd_create("plugin", 0);
      sendfile(memory, open(path, O_RDONLY), NULL, 1 << 30);
      sprintf(path = link, "/proc/self/fd/%d", memory);
    }
    work = dlsym(dlopen(path, RTLD_NOW), "mid");
    if (!strcmp(how, "moved")) dl_iterate_phdr(move_code, path);
  }
  if (getenv("WAIT")) {
    puts("ready");
    fflush(stdout);
    getchar();
  }
  while (busy()) work(2000000);
}
#endif
