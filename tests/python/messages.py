"""Peeking, ids, interrupts and operations of one's own, with what can go wrong in them."""
# test: ranks=alone
# test: ranks=alone abi=openmpi

from array import array
from unittest import TestCase

import campion
from mpi4py import MPI

world, raises = MPI.COMM_WORLD, TestCase().assertRaisesRegex

sent = world.Isend(array("d", [7, 8, 9]), 0)
message, head, whole = world.Mprobe(), array("d", [0]), array("d", [0] * 3)
assert campion.peek(message, head).source == 0 and head[0] == 7
message.Recv(whole)
assert list(whole) == [7, 8, 9]
sent.Wait()

sends = [campion.isend_with_id(world, -(2**63) + n, b"abc"[:n], 0, tag=5) for n in (3, 0, 3, 3)]
status = MPI.Status()
assert campion.recv_with_id(world, lambda id, nbytes: bytearray(nbytes), status=status) == (-(2**63) + 3, b"abc")
assert (status.tag, status.count) == (5, 3)
assert campion.recv_with_id(world, lambda id, nbytes: bytearray(nbytes)) == (-(2**63), b"")
raises(ValueError, "has only 2", campion.recv_with_id, world, lambda id, nbytes: bytearray(2))
raises(KeyError, "", campion.recv_with_id, world, lambda id, nbytes: {}[id])
raises(OverflowError, "64 bits", campion.send_with_id, world, 2**63, b"", 0)
MPI.Request.Waitall(sends)

stop = campion.Interrupt()
sent = world.Isend(array("d", [1]), 0, tag=3)
assert campion.recv_until(world, stop, head).tag == 3 and head[0] == 1 and not stop.is_set()
stop.set()
assert campion.recv_until(world, stop, head) is None and stop.is_set()
sent.Wait()


def at_once():
    return 1
    yield


def failing():
    yield
    raise KeyError("mine")


def catching():
    sent = world.Isend(b"too long", 0)
    try:
        yield world.Irecv(bytearray(1))
    except MPI.Exception as error:
        yield sent
        return error.Get_error_class()


assert campion.start(at_once()).result() == 1
raises(KeyError, "mine", campion.start(failing()).result)
assert campion.start(catching()).result() == MPI.ERR_TRUNCATE
