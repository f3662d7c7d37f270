// Boost.MPI: strings go round a ring by non-blocking calls, and are joined by an operation that does not commute.
#include <boost/mpi.hpp>
#include <boost/serialization/string.hpp>
#include <iostream>

namespace mpi = boost::mpi;

struct Larger {
    int operator()(int a, int b) const { return std::max(a, b); }
};

int main(int count, char **words) {
    mpi::environment environment(count, words);
    mpi::communicator world;
    std::string mine(world.rank() + 1, 'a' + world.rank()), theirs;
    mpi::request requests[] = {world.irecv(mpi::any_source, 0, theirs), world.isend((world.rank() + 1) % world.size(), 0, mine)};
    mpi::wait_all(requests, requests + 2);

    std::string joined = mpi::all_reduce(world, theirs, std::plus<std::string>());
    int largest = mpi::all_reduce(world.split(0, -world.rank()), world.rank() + 1, Larger());
    if (world.rank() == 0) std::cout << "result: " << joined << ' ' << largest << '\n';
}
