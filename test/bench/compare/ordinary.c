/* The twins of the programs in ordinary.js. */
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include "arguments.h"

static int steps, rank, size, left, right;
#define WORLD MPI_COMM_WORLD

static double halo(void) {
  enum { WIDTH = 32, ROWS = 8, CELLS = (ROWS + 2) * WIDTH };
  static double cells[2][CELLS];
  double *grid = cells[0], *next = cells[1];
  for (int i = 0; i < CELLS; i++) grid[i] = i * (rank + 1) % 7;
  for (int step = 0; step < steps; step++) {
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
  for (int step = 0; step < steps; step++) {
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
  for (int step = 0; step < steps; step++) {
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
  for (int step = 0; step < steps; step++) {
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

static double sum_of(double own) {
  double sum;
  MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  return sum;
}

static double gradients(void) {
  enum { CELLS = 64 };
  double x[CELLS] = {0}, residual[CELLS], product[CELLS], direction[CELLS + 2], norm = 0, total = 0;
  for (int step = 0; step < steps; step++) {
    if (step % 20 == 0) {
      double own = 0;
      for (int i = 0; i < CELLS; i++) {
        direction[i + 1] = residual[i] = 0.5 * x[i] + (i * i + step + rank) % 11;
        own += residual[i] * residual[i];
      }
      memset(x, 0, sizeof x);
      norm = sum_of(own);
    }
    MPI_Sendrecv(direction + 1, 1, MPI_DOUBLE, left, 0, direction + CELLS + 1, 1, MPI_DOUBLE, right, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(direction + CELLS, 1, MPI_DOUBLE, right, 0, direction, 1, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE);
    double curvature = 0, own_norm = 0;
    for (int i = 0; i < CELLS; i++) {
      product[i] = 9 * direction[i + 1] - 4 * (direction[i] + direction[i + 2]);
      curvature += direction[i + 1] * product[i];
    }
    double alpha = norm / sum_of(curvature);
    for (int i = 0; i < CELLS; i++) {
      x[i] += alpha * direction[i + 1];
      residual[i] -= alpha * product[i];
      own_norm += residual[i] * residual[i];
    }
    double next_norm = sum_of(own_norm), beta = next_norm / norm;
    for (int i = 0; i < CELLS; i++) direction[i + 1] = residual[i] + beta * direction[i + 1];
    norm = next_norm;
    total += x[0];
  }
  return total;
}

static double k_means(void) {
  enum { CLUSTERS = 4, BATCH = 32 };
  double points[2 * 1024], centres[2 * CLUSTERS], total = 0;
  for (int i = 0; i < 2 * 1024; i++) points[i] = (i * i + 31 * rank) % 101;
  for (int step = 0; step < steps; step++) {
    int first = 2 * ((int64_t)step * BATCH % 1024), counts[CLUSTERS] = {0};
    double sums[2 * CLUSTERS] = {0};
    if (step % 100 == 0) {
      memcpy(centres, points + first, sizeof centres);
      MPI_Bcast(centres, 2 * CLUSTERS, MPI_DOUBLE, step / 100 % size, WORLD);
    }
    for (int i = first; i < first + 2 * BATCH; i += 2) {
      int nearest = 0;
      double least = INFINITY;
      for (int k = 0; k < CLUSTERS; k++) {
        double dx = points[i] - centres[2 * k], dy = points[i + 1] - centres[2 * k + 1];
        if (dx * dx + dy * dy < least) least = dx * dx + dy * dy, nearest = k;
      }
      sums[2 * nearest] += points[i];
      sums[2 * nearest + 1] += points[i + 1];
      counts[nearest]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, 2 * CLUSTERS, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, counts, CLUSTERS, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < 2 * CLUSTERS; i++)
      if (counts[i >> 1] > 0) centres[i] += 0.25 * (sums[i] / counts[i >> 1] - centres[i]);
    total += centres[step % (2 * CLUSTERS)];
  }
  return total;
}

static double survivors(void) {
  enum { SHARE = 32 };
  double candidates[size * SHARE], mine[SHARE], total = 0;
  int counts[size], starts[size];
  for (int i = 0; i < size * SHARE; i++) candidates[i] = i * i % 97;
  for (int step = 0; step < steps; step++) {
    MPI_Scatter(candidates, SHARE, MPI_DOUBLE, mine, SHARE, MPI_DOUBLE, 0, WORLD);
    int kept = 0;
    for (int i = 0; i < SHARE; i++)
      if (mine[i] > step % 97) mine[kept++] = ((int)mine[i] * 5 + step) % 97;
    MPI_Gather(&kept, 1, MPI_INT, counts, 1, MPI_INT, 0, WORLD);
    for (int i = 0; rank == 0 && i < size; i++) starts[i] = i == 0 ? 0 : starts[i - 1] + counts[i - 1];
    MPI_Gatherv(mine, kept, MPI_DOUBLE, candidates, counts, starts, MPI_DOUBLE, 0, WORLD);
    total += candidates[0];
  }
  return total;
}

int main(int argc, char **argv) {
  const struct { const char *name; double (*run)(void); } programs[] = {
      {"halo", halo}, {"farm", farm}, {"particles", particles}, {"pipeline", pipeline},
      {"gradients", gradients}, {"k-means", k_means}, {"survivors", survivors}};
  MPI_Init(&argc, &argv);
  read_arguments(argv);
  steps = scaled(200000);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size, right = (rank + 1) % size;
  for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
    const char *name = programs[i].name;
    if (!is_wanted(name)) continue;
    MPI_Barrier(WORLD);
    double start = MPI_Wtime(), result = programs[i].run(), ns = (MPI_Wtime() - start) * 1e9 / steps;
    if (rank == 0) printf("%s %.1f\n%s result %.6f\n", name, ns, name, result);
  }
  MPI_Finalize();
  return 0;
}
