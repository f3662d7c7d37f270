"""`write`: the ranks write interleaved columns of two tables, collectively. `read`: serial h5py checks them."""

import hashlib
import sys

import h5py
import numpy as np

TABLE = np.arange(2048 * 1024, dtype="f8").reshape(2048, 1024)
LAYOUTS = {"plain": {}, "compressed": {"chunks": (256, 256), "compression": "gzip", "compression_opts": 1}}

if sys.argv[1] == "write":
    from mpi4py.MPI import COMM_WORLD as world

    mine = np.s_[:, world.rank :: world.size]
    with h5py.File("table.h5", "w", driver="mpio", comm=world) as file:
        for name, layout in LAYOUTS.items():
            dataset = file.create_dataset(name, TABLE.shape, TABLE.dtype, **layout)
            with dataset.collective:
                dataset[mine] = TABLE[mine]
else:
    assert not h5py.get_config().mpi
    with h5py.File("table.h5") as file:
        for name in LAYOUTS:
            values = file[name][:]
            assert np.array_equal(values, TABLE)
            print(f"result: {name} {hashlib.sha256(values.tobytes()).hexdigest()}")
