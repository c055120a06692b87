/* Hands 100 blocks to a plugin, which frees them and leaks 100 of its own.
 * Usage: host PLUGIN lazy|now|namespace. With -DPLUGIN this is the plugin. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifdef PLUGIN
static void (*volatile stored_free)(void *) = free;
static void *volatile kept;

__attribute__((constructor)) void plugin_begin(void) { kept = malloc(7); }
void plugin_leak(void) { kept = calloc(3, 1000); }
void plugin_free(void *block, int way) { way ? stored_free(block) : free(block); }
#else
__attribute__((noipa)) void host_make(void **block) { *block = malloc(5000); }

int main(int argc, char **argv) {
  int is_apart = !strcmp(argv[2], "namespace");
  int flags = RTLD_DEEPBIND | (strcmp(argv[2], "lazy") ? RTLD_NOW : RTLD_LAZY);
  void *plugin = is_apart ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) : dlopen(argv[1], flags);
  if (!plugin) return 1;
  void (*leak)(void) = dlsym(plugin, "plugin_leak");
  void (*release)(void *, int) = dlsym(plugin, "plugin_free");
  /* A block must not go to another allocator than its own. */
  int shares_allocator = !is_apart && !getenv("TWO_ALLOCATORS");
  void *blocks[100];
  for (int i = 0; i < 100; i++) host_make(&blocks[i]), leak();
  for (int i = 0; i < 100; i++) shares_allocator ? release(blocks[i], i % 2) : free(blocks[i]);
}
#endif
