/* Modules and launches. The PTX is only searched for a kernel's name; what runs is its twin here, with every access checked. */
#include "stand-in.h"
#include <math.h>

struct CUfunc_st { CUcontext context; void (*run)(const Work *); int arguments, variant; };
struct CUmod_st { char *source; struct CUfunc_st function; };

#define POINTERS 3

enum { LOOP, GATHER, SEQUENCE };
enum { SUM, PRODUCT, MIN, MAX, AND, OR, XOR };
/* A reduction's variant is its element's size, and these. */
enum { SIZE = 15, SIGNED = 16, FLOAT = 32 };

/* The allocations that the running kernel's pointers lead to. It may touch no other. */
static const Range *reachable[POINTERS];

static void begin(const Work *work) {
  for (int i = 0; i < POINTERS; i++) reachable[i] = find(allocations, work->arguments[i]);
}

static void *at(int64_t address, int64_t width) {
  static int64_t nowhere;
  if (address & (width - 1)) failure = CUDA_ERROR_MISALIGNED_ADDRESS;
  for (int i = 0; i < POINTERS; i++) {
    const Range *range = reachable[i];
    if (range && address >= range->address && address + width <= range->address + range->length) {
      return range->contents + (address - range->address);
    }
  }
  failure = CUDA_ERROR_ILLEGAL_ADDRESS;
  return &nowhere;
}

static int64_t word(int64_t address, int64_t index) { return *(int64_t *)at(address + 8 * index, 8); }

static void copy_layout(const Work *work) {
  const int64_t *a = work->arguments, table = a[0], position = a[3], count = a[4], width = a[5], packing = a[6];
  begin(work);
  for (int64_t i = 0; i < count && i < work->threads && !failure; i++) {
    int64_t data = a[1], packed = a[2] + i * width, rest = position + i * width;
    for (int64_t node = 0; node >= 0 && !failure;) {
      int64_t header = table + node, kind = word(header, 0), size = word(header, 1);
      if (kind == SEQUENCE) {
        int64_t part = 0;
        while (part + 1 < size && word(header, 4 + 3 * (part + 1)) <= rest) part++;
        rest -= word(header, 4 + 3 * part);
        data += word(header, 5 + 3 * part);
        node = word(header, 6 + 3 * part);
      } else {
        data += kind == LOOP ? rest / size * word(header, 2) : word(header, 4 + rest / size);
        rest %= size;
        node = word(header, 3);
      }
    }
    if (i == count - 1 && has_fault("bad-kernels")) return;
    memcpy(at(packing ? packed : data + rest, width), at(packing ? data + rest : packed, width), width);
  }
}

static double on_floats(int op, double x, double y) {
  double value = op == SUM ? x + y : op == PRODUCT ? x * y : (x < y || (x == y && signbit(x))) == (op == MIN) ? x : y;
  return isnan(x) || isnan(y) || isnan(value) ? NAN : value;
}

static uint64_t on_integers(int op, uint64_t x, uint64_t y, uint64_t sign) {
  if (op == MIN || op == MAX) return ((x ^ sign) < (y ^ sign)) == (op == MIN) ? x : y;
  return op == SUM ? x + y : op == PRODUCT ? x * y : op == AND ? x & y : op == OR ? x | y : x ^ y;
}

static void reduce(const Work *work) {
  const int64_t *a = work->arguments, count = a[3] - has_fault("bad-kernels"), op = a[4], size = work->variant & SIZE;
  begin(work);
  for (int64_t i = 0; i < count && i < work->threads; i++) {
    union { uint64_t bits; float f32; double f64; } x = {0}, y = {0};
    memcpy(&x, at(a[1] + i * size, size), size);
    memcpy(&y, at(a[2] + i * size, size), size);
    if (!(work->variant & FLOAT)) x.bits = on_integers(op, x.bits, y.bits, work->variant & SIGNED ? 1ULL << (8 * size - 1) : 0);
    else if (size == 4) x.f32 = on_floats(op, x.f32, y.f32);
    else x.f64 = on_floats(op, x.f64, y.f64);
    memcpy(at(a[0] + i * size, size), &x, size);
  }
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  IN_CONTEXT();
  REQUIRE(!has_fault("no-jit"), CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  REQUIRE(strncmp(image, ".version", 8) == 0, CUDA_ERROR_INVALID_PTX);
  *module = malloc(sizeof **module);
  **module = (struct CUmod_st){strdup(image), {current()}};
  counts.handles++;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  free(module->source);
  free(module);
  counts.handles--;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *found, CUmodule module, const char *name) {
  CUfunction function = *found = &module->function;
  OWN(function);
  char entry[80], kind[8];
  int bits;
  snprintf(entry, sizeof entry, ".entry %s(", name);
  REQUIRE(strstr(module->source, entry), CUDA_ERROR_NOT_FOUND);
  for (const char *text = module->source; (text = strstr(text + 1, ".param .u64"));) function->arguments++;
  function->run = copy_layout;
  if (strcmp(name, "copy_layout") == 0) return CUDA_SUCCESS;
  REQUIRE(sscanf(name, "reduce_%7[a-z]%d", kind, &bits) == 2, CUDA_ERROR_NOT_FOUND);
  function->run = reduce;
  function->variant = bits / 8 | (*kind == 'f' ? FLOAT : *kind == 'i' ? SIGNED : 0);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **parameters, void **extra) {
  OWN(function);
  VALID(grid_x > 0 && grid_x <= INT32_MAX && block_x > 0 && block_x <= 1024);
  VALID(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !shared && parameters && !extra);
  Work work = {.run = function->run, .variant = function->variant, .threads = (int64_t)grid_x * block_x};
  for (int i = 0; i < function->arguments; i++) work.arguments[i] = *(int64_t *)parameters[i];
  work.to = on_device(work.arguments[0], 1);
  work.from = on_device(work.arguments[1], 1);
  work.also = on_device(work.arguments[2], 1);
  counts.launches++;
  return enqueue(stream, work);
}
