/* The twins of the ways in halo.js. A batch is a set of persistent requests. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include "arguments.h"

enum { CELLS = 128 };
static double west[CELLS], east[CELLS], west_ghost[CELLS], east_ghost[CELLS];
#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv) {
  int rank, size, steps = scaled(200000);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size;
  const char *way = argv[1];
  int is_batch = strcmp(way, "batch") == 0, is_sendrecv = strcmp(way, "sendrecv") == 0;
  for (int i = 0; i < CELLS; i++) west[i] = rank + 0.25, east[i] = rank + 0.75;
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Barrier(WORLD);
  double start = MPI_Wtime();
  MPI_Recv_init(west_ghost, CELLS, MPI_DOUBLE, left, 1, WORLD, &requests[0]);
  MPI_Recv_init(east_ghost, CELLS, MPI_DOUBLE, right, 0, WORLD, &requests[1]);
  MPI_Send_init(west, CELLS, MPI_DOUBLE, left, 0, WORLD, &requests[2]);
  MPI_Send_init(east, CELLS, MPI_DOUBLE, right, 1, WORLD, &requests[3]);
  for (int step = 0; step < steps; step++) {
    west[0] = east[0] = step;
    if (is_batch) {
      MPI_Startall(4, requests);
      MPI_Waitall(4, requests, statuses);
    } else if (is_sendrecv) {
      MPI_Sendrecv(west, CELLS, MPI_DOUBLE, left, 0, east_ghost, CELLS, MPI_DOUBLE, right, 0, WORLD, statuses);
      MPI_Sendrecv(east, CELLS, MPI_DOUBLE, right, 1, west_ghost, CELLS, MPI_DOUBLE, left, 1, WORLD, statuses);
    } else {
      MPI_Send(west, CELLS, MPI_DOUBLE, left, 0, WORLD);
      MPI_Recv(east_ghost, CELLS, MPI_DOUBLE, right, 0, WORLD, statuses);
      MPI_Send(east, CELLS, MPI_DOUBLE, right, 1, WORLD);
      MPI_Recv(west_ghost, CELLS, MPI_DOUBLE, left, 1, WORLD, statuses);
    }
    if (west_ghost[0] != step || east_ghost[0] != step) MPI_Abort(WORLD, 1);
  }
  if (rank == 0) printf("%s %.1f\n", way, (MPI_Wtime() - start) * 1e9 / steps);
  for (int i = 1; i < CELLS; i++)
    if (west_ghost[i] != left + 0.75 || east_ghost[i] != right + 0.25) MPI_Abort(WORLD, 1);
  for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
  MPI_Finalize();
  return 0;
}
