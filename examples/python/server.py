"""A server for many clients.

Rank 0 has a thread for each client. Clients ask different numbers of questions and say no farewell:
the server stops its threads with an interrupt, whatever they are waiting for.
"""
# test: ranks=3 expect="answered 30 questions"

from concurrent.futures import ThreadPoolExecutor

import campion
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD


def serve(client: int, stop: campion.Interrupt) -> int:
    question, answered = numpy.zeros(1), 0
    try:
        while campion.recv_until(world, stop, question, client):
            world.Send(question**2, client)
            answered += 1
    except campion.Finalized:
        pass
    return answered


if world.rank == 0:
    stop = campion.Interrupt()
    with ThreadPoolExecutor(world.size) as threads:
        servers = [threads.submit(serve, client, stop) for client in range(1, world.size)]
        world.Barrier()
        stop.set()
    print("answered", sum(server.result() for server in servers), "questions")
else:
    answer = numpy.zeros(1)
    for number in range(10 * world.rank):
        world.Sendrecv(numpy.array([float(number)]), 0, recvbuf=answer, source=0)
        assert answer[0] == number**2
    world.Barrier()
# The clients are still here, so only the interrupt can have ended the threads.
world.Barrier()
