/* The twin of arguments.js. */
#include <stdlib.h>
#include <string.h>

static char **names;

static inline void read_arguments(char **argv) { names = argv + 1; }

static inline int is_wanted(const char *name) {
  for (char **wanted = names; *wanted; wanted++)
    if (strcmp(*wanted, name) == 0) return 1;
  return *names == NULL;
}

static inline int scaled(int steps) {
  const char *scale = getenv("SCALE");
  int count = steps * (scale ? atof(scale) : 1) + 0.5;
  return count > 1 ? count : 1;
}
