/* The twins of the programs in ordinary.js. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { STEPS = 200000 };
static int rank, left, right;
#define WORLD MPI_COMM_WORLD

static double halo(void) {
  enum { WIDTH = 32, ROWS = 8, CELLS = (ROWS + 2) * WIDTH };
  static double cells[2][CELLS];
  double *grid = cells[0], *next = cells[1];
  for (int i = 0; i < CELLS; i++) grid[i] = i * (rank + 1) % 7;
  for (int step = 0; step < STEPS; step++) {
    MPI_Send(grid + WIDTH, WIDTH, MPI_DOUBLE, left, 0, WORLD);
    MPI_Send(grid + ROWS * WIDTH, WIDTH, MPI_DOUBLE, right, 1, WORLD);
    MPI_Recv(grid, WIDTH, MPI_DOUBLE, left, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(grid + (ROWS + 1) * WIDTH, WIDTH, MPI_DOUBLE, right, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = WIDTH; i < (ROWS + 1) * WIDTH; i++) next[i] = 0.5 * grid[i] + 0.25 * (grid[i - WIDTH] + grid[i + WIDTH]);
    double *old = grid;
    grid = next, next = old;
  }
  return grid[WIDTH];
}

static double farm(void) {
  float samples[256];
  double total = 0;
  for (int i = 0; i < 256; i++) samples[i] = i % 10;
  for (int step = 0; step < STEPS; step++) {
    int task[2] = {step, 1 + step % 200}, count;
    double answer = 0;
    MPI_Status status;
    if (rank == 0) {
      MPI_Send(task, 2, MPI_INT, 1, 1, WORLD);
      MPI_Send(samples + step % 50, task[1], MPI_FLOAT, 1, 2, WORLD);
      MPI_Recv(&answer, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
      total += answer;
    } else {
      MPI_Recv(task, 2, MPI_INT, 0, 1, WORLD, &status);
      MPI_Recv(samples, task[1], MPI_FLOAT, 0, 2, WORLD, &status);
      MPI_Get_count(&status, MPI_FLOAT, &count);
      for (int i = 0; i < count; i++) answer += samples[i];
      MPI_Send(&answer, 1, MPI_DOUBLE, 0, 0, WORLD);
    }
  }
  return total;
}

static double particles(void) {
  double positions[3 * 128];
  uint32_t ids[128];
  for (int i = 0; i < 3 * 128; i++) positions[i] = i + rank;
  for (int i = 0; i < 128; i++) ids[i] = i + 1000 * rank;
  for (int step = 0; step < STEPS; step++) {
    int moving = 1 + step % 32;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(positions + 3 * 64, 3 * 64, MPI_DOUBLE, left, 1, WORLD, &requests[0]);
    MPI_Irecv(ids + 64, 64, MPI_UINT32_T, left, 2, WORLD, &requests[1]);
    MPI_Isend(positions, 3 * moving, MPI_DOUBLE, right, 1, WORLD, &requests[2]);
    MPI_Isend(ids, moving, MPI_UINT32_T, right, 2, WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
    for (int i = 0; i < 3 * moving; i++) positions[i] = 0.5 * (positions[i] + positions[3 * 64 + i]);
    for (int i = 0; i < moving; i++) ids[i] = ids[64 + i] + 1;
  }
  return positions[0] + ids[0];
}

static double pipeline(void) {
  uint16_t line[512];
  int64_t progress = 0;
  for (int i = 0; i < 512; i++) line[i] = rank + 1;
  for (int step = 0; step < STEPS; step++) {
    int at = 64 * (step % 8);
    if (rank == 1) MPI_Recv(line + at, 64, MPI_UINT16_T, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    for (int i = at + 1; i < at + 64; i++) line[i] += line[i - 1] ^ step;
    if (rank == 0) MPI_Send(line + at, 64, MPI_UINT16_T, 1, 0, WORLD);
    if (step % 8 != 7) continue;
    progress = line[511];
    if (rank == 1) MPI_Send(&progress, 1, MPI_INT64_T, 0, 9, WORLD);
    else MPI_Recv(&progress, 1, MPI_INT64_T, MPI_ANY_SOURCE, 9, WORLD, MPI_STATUS_IGNORE);
  }
  return progress;
}

int main(int argc, char **argv) {
  const struct { const char *name; double (*run)(void); } programs[] = {
      {"halo", halo}, {"farm", farm}, {"particles", particles}, {"pipeline", pipeline}};
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size, right = (rank + 1) % size;
  for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
    const char *name = programs[i].name;
    if (argc > 1 && strcmp(argv[1], name) != 0) continue;
    MPI_Barrier(WORLD);
    double start = MPI_Wtime(), result = programs[i].run(), ns = (MPI_Wtime() - start) * 1e9 / STEPS;
    if (rank == 0) printf("%s %.1f\n%s result %.6f\n", name, ns, name, result);
  }
  MPI_Finalize();
  return 0;
}
