/* Preloaded, it makes any machine seem to count cycles on a CPU that runs at 1 GHz: the hardware
 * event becomes the software clock, which counts nanoseconds. Its precision is 1 at best. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

long syscall(long number, ...) {
  static long (*real)(long, ...);
  if (!real) real = dlsym(RTLD_NEXT, "syscall");
  long words[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; i++) words[i] = va_arg(list, long);
  va_end(list);

  struct perf_event_attr *attr = (void *)words[0];
  if (number == SYS_perf_event_open && attr->type == PERF_TYPE_HARDWARE &&
      (unsigned)attr->config == PERF_COUNT_HW_CPU_CYCLES) {
    if (attr->precise_ip > 1) {
      errno = EOPNOTSUPP;
      return -1;
    }
    if (attr->precise_ip) fprintf(stderr, "precise_ip %d\n", attr->precise_ip);
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
  }
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
