/* The twin of fresh.js: a few untimed steps of each case, then the mean of a fixed number, on the slower rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "arguments.h"

enum { WINDOW = 64, KIB = 1024, MIB = 1024 * 1024, LARGEST = 16 * MIB };

static int rank, size, bytes, root;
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
  MPI_Bcast(target, bytes, MPI_BYTE, root++ % size, MPI_COMM_WORLD);
}

static void allreduce(void) { MPI_Allreduce(source, target, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void allgather(void) { MPI_Allgather(source, bytes, MPI_BYTE, target, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void alltoall(void) { MPI_Alltoall(source, bytes, MPI_BYTE, target, bytes, MPI_BYTE, MPI_COMM_WORLD); }

/* Whether a slot of the target holds a part of the sender's source, whose doubles count from its rank. */
static int holds(int slot, int sender, int part) {
  int count = bytes / 8;
  for (int i = 0; i < count; i++)
    if (((double *)target)[slot * count + i] != part * count + i + sender) return 0;
  return 1;
}

static int is_delivered(void (*step)(void), int first_root) {
  int is_right = 1;
  if (step == stream)
    for (int i = 0; rank == 1 && i < WINDOW; i++) is_right &= holds(i, 0, 0);
  else if (step == allreduce)
    for (int i = 0; i < bytes / 8; i++) is_right &= ((double *)target)[i] == 2 * i + 1;
  else if (step == broadcast) is_right = holds(0, first_root, 0);
  else if (step == allgather) is_right = holds(0, 0, 0) && holds(1, 1, 0);
  else if (step == alltoall) is_right = holds(0, 0, rank) && holds(1, 1, rank);
  else is_right = holds(0, 1 - rank, 0);
  return is_right;
}

static void measure(const char *name, void (*step)(void), int length, int steps, int operations_per_step) {
  if (!is_wanted(name)) return;
  bytes = length;
  steps = scaled(steps);
  for (int i = 0; i < steps / 100 + 2; i++) step();
  int used = (step == stream ? WINDOW : 2) * bytes, first_root = root % size;
  memset(target, 1, used < LARGEST ? used : LARGEST);
  if (step == broadcast) memcpy(target, source, bytes);
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (int i = 0; i < steps; i++) step();
  double elapsed = MPI_Wtime() - start, slowest;
  MPI_Allreduce(&elapsed, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (!is_delivered(step, first_root)) MPI_Abort(MPI_COMM_WORLD, 1);
  if (rank == 0) printf("%s %.1f\n", name, slowest / steps / operations_per_step * 1e9);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  read_arguments(argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  source = aligned_alloc(4096, LARGEST);
  target = aligned_alloc(4096, LARGEST);
  for (size_t i = 0; i < LARGEST / sizeof(double); i++) ((double *)source)[i] = i + rank;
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
