//! Graph and distributed graph topologies.

use super::{fill, give, give_mapped, length, naturals, shape};
use crate::comm::Communicator;
use crate::info::Info;
use crate::prelude::*;
use engine::topology::{Edge, Edges, Shape, check_node};

fn graph(comm: &Communicator) -> Result<&[Vec<u32>]> {
    let Some(Shape::Graph(graph)) = shape(comm) else {
        fail!(Topology, "comm has no graph topology; MPI_Graph_create makes one that has");
    };
    Ok(graph)
}

fn adjacent(comm: &Communicator, rank: c_int) -> Result<&[u32]> {
    let nodes = graph(comm)?;
    Ok(&nodes[check_node(rank as u32, nodes.len())?])
}

fn own_edges(comm: &Communicator) -> Result<&Edges> {
    let Some(Shape::Distributed(edges)) = shape(comm) else {
        fail!(Topology, "comm has no distributed graph topology; MPI_Dist_graph_create makes one that has");
    };
    Ok(edges)
}

fn read_graph(nnodes: c_int, index: Array, edges: Array) -> Result<Shape> {
    let ends = naturals(index, length(nnodes, "nnodes")?, Class::Arg)?;
    if let Some(at) = ends.windows(2).position(|pair| pair[1] < pair[0]) {
        fail!(Arg, "index[{}] is {}, which is less than the entry before it", at + 1, ends[at + 1]);
    }
    let edges = naturals(edges, ends.last().map_or(0, |&end| end as usize), Class::Rank)?;
    let nodes = [0].iter().chain(&ends).zip(&ends).map(|(&start, &end)| &edges[start as usize..end as usize]);
    Ok(Shape::Graph(nodes.map(Vec::from).collect()))
}

pub fn MPI_Graph_create(
    comm: Ref<Communicator>,
    nnodes: c_int,
    index: Array,
    edges: Array,
    _reorder: bool,
    comm_graph: Out,
) -> Result {
    give(&comm, comm.arrange("MPI_Graph_create", read_graph(nnodes, index, edges)?)?, comm_graph)
}

pub fn MPI_Graph_map(
    comm: Ref<Communicator>,
    nnodes: c_int,
    index: Array,
    edges: Array,
    newrank: Out,
) -> Result {
    give_mapped(&comm, &read_graph(nnodes, index, edges)?, newrank)
}

pub fn MPI_Graphdims_get(comm: Ref<Communicator>, nnodes: Out, nedges: Out) -> Result {
    let nodes = graph(&comm)?;
    nnodes.set(nodes.len());
    nedges.give(nodes.iter().map(Vec::len).sum::<usize>())
}

pub fn MPI_Graph_get(
    comm: Ref<Communicator>,
    maxindex: c_int,
    maxedges: c_int,
    index: Array,
    edges: Array,
) -> Result {
    let (nodes, mut end) = (graph(&comm)?, 0);
    let ends = nodes.iter().map(|adjacent| {
        end += adjacent.len();
        end
    });
    fill(index, length(maxindex, "maxindex")?, ends)?;
    fill(edges, length(maxedges, "maxedges")?, nodes.iter().flatten().copied())
}

pub fn MPI_Graph_neighbors_count(comm: Ref<Communicator>, rank: c_int, nneighbors: Out) -> Result {
    nneighbors.give(adjacent(&comm, rank)?.len())
}

pub fn MPI_Graph_neighbors(
    comm: Ref<Communicator>,
    rank: c_int,
    maxneighbors: c_int,
    neighbors: Array,
) -> Result {
    fill(neighbors, length(maxneighbors, "maxneighbors")?, adjacent(&comm, rank)?.iter().copied())
}

fn is_weighted(weights: Array) -> bool {
    weights.address() != ABI.MPI_UNWEIGHTED
}

fn read_edges(len: usize, ranks: Array, weights: Array) -> Result<Vec<Edge>> {
    if len > 0 && weights.address() == ABI.MPI_WEIGHTS_EMPTY {
        fail!(Arg, "{} is MPI_WEIGHTS_EMPTY, but there are {len} edges", weights.name());
    }
    let ranks = naturals(ranks, len, Class::Rank)?;
    let weights = if is_weighted(weights) { naturals(weights, len, Class::Arg)? } else { vec![1; len] };
    Ok(ranks.into_iter().zip(weights).map(|(rank, weight)| Edge { rank, weight }).collect())
}

pub fn MPI_Dist_graph_create_adjacent(
    comm: Ref<Communicator>,
    indegree: c_int,
    sources: Array,
    sourceweights: Array,
    outdegree: c_int,
    destinations: Array,
    destweights: Array,
    _hints: Option<Ref<Info>>,
    _reorder: bool,
    comm_dist_graph: Out,
) -> Result {
    let edges = Edges {
        incoming: read_edges(length(indegree, "indegree")?, sources, sourceweights)?,
        outgoing: read_edges(length(outdegree, "outdegree")?, destinations, destweights)?,
        weighted: is_weighted(sourceweights) || is_weighted(destweights),
    };
    give(&comm, comm.arrange("MPI_Dist_graph_create_adjacent", Shape::Distributed(edges))?, comm_dist_graph)
}

pub fn MPI_Dist_graph_create(
    comm: Ref<Communicator>,
    n: c_int,
    sources: Array,
    degrees: Array,
    destinations: Array,
    weights: Array,
    _hints: Option<Ref<Info>>,
    _reorder: bool,
    comm_dist_graph: Out,
) -> Result {
    let sources = naturals(sources, length(n, "n")?, Class::Rank)?;
    let degrees = naturals(degrees, sources.len(), Class::Arg)?.into_iter().map(|degree| degree as usize);
    let ends = read_edges(degrees.clone().sum(), destinations, weights)?;
    let starts =
        sources.into_iter().zip(degrees).flat_map(|(source, degree)| std::iter::repeat_n(source, degree));
    let (call, given) = ("MPI_Dist_graph_create", Vec::from_iter(starts.zip(ends)));
    give(&comm, comm.arrange(call, comm.deal_edges(call, &given, is_weighted(weights))?)?, comm_dist_graph)
}

pub fn MPI_Dist_graph_neighbors_count(
    comm: Ref<Communicator>,
    indegree: Out,
    outdegree: Out,
    weighted: Out,
) -> Result {
    let edges = own_edges(&comm)?;
    indegree.set(edges.incoming.len());
    outdegree.set(edges.outgoing.len());
    weighted.give(edges.weighted)
}

pub fn MPI_Dist_graph_neighbors(
    comm: Ref<Communicator>,
    maxindegree: c_int,
    sources: Array,
    sourceweights: Array,
    maxoutdegree: c_int,
    destinations: Array,
    destweights: Array,
) -> Result {
    let edges = own_edges(&comm)?;
    let write = |list: &[Edge], room: usize, ranks: Array, weights: Array| {
        if edges.weighted && is_weighted(weights) && weights.address() != ABI.MPI_WEIGHTS_EMPTY {
            fill(weights, room, list.iter().map(|edge| edge.weight))?;
        }
        fill(ranks, room, list.iter().map(|edge| edge.rank))
    };
    write(&edges.incoming, length(maxindegree, "maxindegree")?, sources, sourceweights)?;
    write(&edges.outgoing, length(maxoutdegree, "maxoutdegree")?, destinations, destweights)
}
