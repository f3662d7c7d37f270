use datatype::Buffer;

use crate::Channel;
use crate::channel::Window;

/// A rank's neighbours, in the order of their blocks. A grid has `None` beyond its edge.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Neighbours {
    pub sources: Vec<Option<usize>>,
    pub destinations: Vec<Option<usize>>,
    /// Whether they come in pairs, the lower and the upper neighbour along each dimension of a grid.
    pub on_a_grid: bool,
}

/// Every neighbourhood collective. `data` and `into` give the block for each index into the neighbours.
pub async fn neighbour_exchange<C: Channel>(
    channel: &C,
    neighbours: &Neighbours,
    data: impl Fn(usize) -> Buffer,
    into: impl Fn(usize) -> Buffer,
) {
    // No order of steps is known to all ranks, so everything starts at once.
    let mut window = Window::new(channel);
    for index in 0..neighbours.sources.len() {
        // What is sent downwards arrives from above. In a periodic dimension of one or two, where both
        // neighbours are the same rank, only the order of the receives can tell the two apart.
        let index = index ^ usize::from(neighbours.on_a_grid);
        if let Some(source) = neighbours.sources[index] {
            window.recv(source, &into(index));
        }
    }
    for (index, destination) in neighbours.destinations.iter().enumerate() {
        if let &Some(destination) = destination {
            window.send(destination, &data(index));
        }
    }
    window.finish().await;
}
