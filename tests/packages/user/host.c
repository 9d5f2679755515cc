/* Loads two plug-ins that each have a copy of weft, works with both at once, and unloads them.
 *
 *   host local|global FIRST SECOND */

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

typedef struct {
  void* library;
  const char* model;
  int (*set_threads)(int);
  int (*work)(const char*);
  float (*play)(float);
} Plugin;

static Plugin load(const char* path, int scope, const char* model) {
  void* library = dlopen(path, RTLD_NOW | scope);
  if (library == NULL) fprintf(stderr, "%s\n", dlerror());
  CHECK(library != NULL);
  return (Plugin){library, model, dlsym(library, "plugin_set_threads"),
                  dlsym(library, "plugin_work"), dlsym(library, "plugin_play")};
}

static void* work(void* argument) {
  const Plugin* plugin = argument;
  CHECK(plugin->work(plugin->model));
  return NULL;
}

/* The first line of the file that has the text, or NULL. */
static const char* line_with(const char* text, const char* path) {
  static char line[4096];
  const char* found = NULL;
  FILE* file = fopen(path, "r");
  CHECK(file != NULL);
  while (found == NULL && fgets(line, sizeof line, file) != NULL) found = strstr(line, text);
  fclose(file);
  return found;
}

static int is_mapped(const char* name) { return line_with(name, "/proc/self/maps") != NULL; }

/* The system counts a thread for a moment after it has been joined. */
static int has_threads(int count) {
  for (int tries = 0; tries < 1000; ++tries, usleep(1000)) {
    if (atoi(line_with("Threads:", "/proc/self/status") + strlen("Threads:")) == count) return 1;
  }
  return 0;
}

static long allocated_bytes(void) {
  const struct mallinfo2 heap = mallinfo2();
  return (long)(heap.uordblks + heap.hblkhd);
}

static void* play_without_allocating(void* argument) {
  const Plugin* plugin = argument;
  const long before = allocated_bytes();
  CHECK(plugin->play(3) == 9 && allocated_bytes() == before);
  return NULL;
}

/* The loader allocates a plug-in's thread-local variables when a thread first touches one. */
static void play_on_a_new_thread(Plugin* plugin) {
  CHECK(plugin->play(2) == 4);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, play_without_allocating, plugin) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

static void use_and_unload(int scope, const char* first_path, const char* second_path) {
  Plugin first = load(first_path, scope, "first.onnx");
  Plugin second = load(second_path, scope, "second.onnx");
  first.set_threads(2);
  second.set_threads(3);
  CHECK(first.set_threads(2) == 2 && second.set_threads(3) == 3);

  play_on_a_new_thread(&first);

  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, &first) == 0);
  work(&second);
  CHECK(pthread_join(thread, NULL) == 0);
  CHECK(has_threads(1 + 1 + 2) && is_mapped(first_path) && is_mapped(second_path));

  CHECK(dlclose(first.library) == 0 && !is_mapped(first_path) && has_threads(1 + 2));
  work(&second);
  CHECK(dlclose(second.library) == 0 && !is_mapped(second_path) && has_threads(1));
  CHECK(!is_mapped("libweft"));
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const int scope = strcmp(argv[1], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
  use_and_unload(scope, argv[2], argv[3]);
  const long before = allocated_bytes();
  use_and_unload(scope, argv[2], argv[3]);
  const long kept = (allocated_bytes() - before) / 2;
  printf("an unloaded plug-in leaves %ld bytes allocated\n", kept);
  CHECK(kept < 100 * 1000);
  return 0;
}
