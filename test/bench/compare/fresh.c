/* The twin of fresh.js: a few untimed steps of each case, then the mean of a fixed number, on the slower rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, KIB = 1024, MIB = 1024 * 1024, LARGEST = 16 * MIB };

static int rank, size, bytes;
static char *source, *target;

static void latency(void) {
  if (rank > 1) return;
  if (rank == 0) MPI_Send(source, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(target, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(source, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void stream(void) {
  MPI_Request requests[WINDOW];
  MPI_Status statuses[WINDOW];
  if (rank > 1) return;
  for (int i = 0; i < WINDOW; i++) {
    if (rank == 0) MPI_Isend(source, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
    else MPI_Irecv(target + i * bytes, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(WINDOW, requests, statuses);
  if (rank == 0) MPI_Recv(target, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  else MPI_Send(source, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
}

/* Every rank sends to the next and receives from the one before, at once. */
static void ring(void) {
  MPI_Sendrecv(source, bytes, MPI_BYTE, (rank + 1) % size, 0, target, bytes, MPI_BYTE, (rank + size - 1) % size, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

/* The root moves on each time, so that one broadcast cannot run ahead of the last. */
static void broadcast(void) {
  static int root;
  MPI_Bcast(target, bytes, MPI_BYTE, root++ % size, MPI_COMM_WORLD);
}

static void allreduce(void) { MPI_Allreduce(source, target, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void allgather(void) { MPI_Allgather(source, bytes, MPI_BYTE, target, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void alltoall(void) { MPI_Alltoall(source, bytes, MPI_BYTE, target, bytes, MPI_BYTE, MPI_COMM_WORLD); }

static void measure(const char *name, void (*step)(void), int length, int steps, int operations_per_step) {
  double start = 0, elapsed, slowest;
  bytes = length;
  for (int i = -(steps / 100 + 2); i < steps; i++) {
    if (i == 0) MPI_Barrier(MPI_COMM_WORLD), start = MPI_Wtime();
    step();
  }
  elapsed = MPI_Wtime() - start;
  MPI_Allreduce(&elapsed, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("%s %.1f\n", name, slowest / steps / operations_per_step * 1e9);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  source = aligned_alloc(4096, LARGEST);
  target = aligned_alloc(4096, LARGEST);
  for (size_t i = 0; i < LARGEST / sizeof(double); i++) ((double *)source)[i] = i;
  memset(target, 1, LARGEST);

  measure("latency-8B", latency, 8, 10000, 2);
  measure("latency-1KiB", latency, KIB, 10000, 2);
  measure("latency-64KiB", latency, 64 * KIB, 1000, 2);
  measure("latency-1MiB", latency, MIB, 1000, 2);
  measure("stream-8B", stream, 8, 1000, WINDOW);
  measure("stream-64KiB", stream, 64 * KIB, 100, WINDOW);
  measure("ring-1KiB", ring, KIB, 10000, 1);
  measure("ring-1MiB", ring, MIB, 500, 1);
  measure("barrier", barrier, 0, 10000, 1);
  measure("broadcast-8B", broadcast, 8, 10000, 1);
  measure("broadcast-1MiB", broadcast, MIB, 200, 1);
  measure("allreduce-8B", allreduce, 8, 10000, 1);
  measure("allreduce-64KiB", allreduce, 64 * KIB, 1000, 1);
  measure("allreduce-16MiB", allreduce, LARGEST, 20, 1);
  measure("allgather-1KiB", allgather, KIB, 2000, 1);
  measure("alltoall-64KiB", alltoall, 64 * KIB, 200, 1);
  MPI_Finalize();
  return 0;
}
