"""What Campion adds to mpi4py."""

# Loading it imports modules of this folder, so none of them may be half loaded then.
__import__("mpi4py.MPI")
