"""The executor. Imports point down this list.

executor   the public class, and the thread behind it
job        rank 0 calls the other ranks to its pools
spread     rank 0 pushes what its workers cannot take to a pool
agent      the other ranks run that
journal    outcomes are recorded, and given again
pool       the pool's C interface
identity   what a journal knows a task by
graph      futures, and who waits for whom
crew       keeps a host's workers fed, and replaces them
worker     the process that runs tasks
children   what a task can call
parcels    values as pickles, with their large buffers in the arena
functions  keeps functions' pickles
failures   exceptions
arena      the memory that a crew shares
"""
